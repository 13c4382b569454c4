//! What the library does to the program's standard streams.

use std::io::Write;
use std::ptr;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

/// Makes output to a launcher's pipe appear line by line, as on a terminal, so that a rank that is
/// killed has lost none of it.
pub fn write_whole_lines() {
    // SAFETY: the C library's own stream, and a buffer that it allocates itself.
    unsafe {
        libc::fflush(stdout);
        libc::setvbuf(stdout, ptr::null_mut(), libc::_IOLBF, 0);
    }
}

/// Shows `message` after everything that the program has printed.
pub fn tell_user(message: &str) {
    // SAFETY: the C library's own stream.
    unsafe { libc::fflush(stdout) };
    // One write keeps the line whole. If it fails there is nowhere left to say so.
    let _ = std::io::stderr().write_all(format!("{message}\n").as_bytes());
}
