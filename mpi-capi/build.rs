//! Links the library under the name of its ABI.

mod link;

fn main() {
    let standard = std::env::var_os("CARGO_FEATURE_STANDARD_ABI").is_some();
    link::shared_library(if standard { "libmpi_abi.so.1" } else { "libmpi.so.12" });
}
