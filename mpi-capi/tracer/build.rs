//! Links the library with the second names of its functions.

#[path = "../link.rs"]
mod link;

fn main() {
    link::shared_library("libferry-trace.so");
}
