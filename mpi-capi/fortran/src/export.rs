//! The macros that define the library's symbols.

/// Gives an exported symbol of the same module further names.
macro_rules! alias {
    ($target:ident: $($name:ident)*) => {
        core::arch::global_asm!(concat!($(
            ".weak ", stringify!($name), "\n.set ", stringify!($name), ", ", stringify!($target), "\n",
        )*));
    };
}

/// Exports `body` twice: once calling the `MPI_` function, once the `PMPI_` one.
macro_rules! export {
    ($module:ident::$body:ident $arguments:tt ierror, $($c:ident: $($name:ident)+),+) => {
        $(export!(@subroutine $module::$body $arguments $c $($name)+);)+
    };
    ($module:ident::$body:ident $arguments:tt -> $result:ty, $($c:ident: $($name:ident)+),+) => {
        $(export!(@function $module::$body $arguments $result, $c $($name)+);)+
    };
    (@subroutine $module:ident::$body:ident ($($argument:ident)*; $($length:ident)*)
        $c:ident $name:ident $($alias:ident)*) => {
        alias!($name: $($alias)*);
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: Address,)* ierror: Option<&mut i32>, $($length: usize),*) {
            let code = $module::$body(export!(@c $c), $($argument,)* $($length),*);
            if let Some(ierror) = ierror {
                *ierror = code;
            }
        }
    };
    (@function $module:ident::$body:ident ($($argument:ident)*;) $result:ty,
        $c:ident $name:ident $($alias:ident)*) => {
        alias!($name: $($alias)*);
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: Address),*) -> $result {
            $module::$body(export!(@c $c), $($argument),*)
        }
    };
    (@c $c:ident) => {{
        unsafe extern "C" {
            fn $c();
        }
        core::mem::transmute($c as unsafe extern "C" fn())
    }};
}

/// A predefined handle, of which gfortran's module also has a copy in memory.
macro_rules! handle {
    ($name:ident $lower:ident $value:literal) => {
        pub const $name: i32 = u32::cast_signed($value);
        const _: () = {
            #[unsafe(export_name = concat!("__mpi_f08_compile_constants_MOD_", stringify!($lower)))]
            static COPY: i32 = $name;
        };
    };
}
