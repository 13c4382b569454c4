//! Object pools addressed by checked 32-bit handles.
