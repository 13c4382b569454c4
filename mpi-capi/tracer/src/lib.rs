//! The layer that `mpiexec --trace` puts between a program and libmpi.
//!
//! MPI's arguments are all integers and pointers, so it passes them on as words, and one build
//! serves both ABIs.

/// Defines a function under both its names, as libmpi does.
macro_rules! traced {
    ($family:ident $name:ident $profiled:ident($($parameter:ident)*)) => {
        core::arch::global_asm!(concat!(
            ".weak ", stringify!($name), "\n.set ", stringify!($name), ", ", stringify!($profiled),
        ));
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $profiled($($parameter: usize),*) -> core::ffi::c_int {
            static FUNCTION: crate::plan::Function = crate::plan::Function::new(
                mpi_trace::Family::$family,
                concat!(stringify!($profiled), "\0"),
                stringify!($($parameter)*),
            );
            // SAFETY: the arguments are the program's, for this function.
            unsafe { crate::intercept(&FUNCTION, &mut crate::plan::Arguments::new([$($parameter),*])) }
        }
    };
}

mod completion;
#[rustfmt::skip]
mod entries;
mod plan;
mod services;
mod tracer;

use core::ffi::c_int;
use std::cell::Cell;
use std::sync::OnceLock;

use mpi_handles::BiasedLock;

use self::completion::Expected;
use self::plan::{Arguments, Function, Role};
use self::tracer::Tracer;

/// Set when the process starts MPI, to `None` if it cannot have the rank's ring.
static TRACER: OnceLock<Option<BiasedLock<Tracer>>> = OnceLock::new();

struct Thread {
    number: Cell<Option<u32>>,
    /// Whether it holds the tracer, so that a signal handler's call must pass unlogged.
    logging: Cell<bool>,
}

thread_local! {
    static THREAD: Thread = const { Thread { number: Cell::new(None), logging: Cell::new(false) } };
}

#[inline(always)]
fn with_tracer(tracer: &BiasedLock<Tracer>, log: impl FnOnce(&mut Tracer)) {
    THREAD.with(|thread| {
        if !thread.logging.replace(true) {
            let mut tracer = tracer.lock();
            tracer.switch_to(&thread.number);
            log(&mut tracer);
            drop(tracer);
            thread.logging.set(false);
        }
    });
}

/// # Safety
/// The arguments must be what MPI demands for the function.
unsafe fn intercept(function: &'static Function, arguments: &mut Arguments) -> c_int {
    let plan = function.plan();
    if plan.role == Role::Begin {
        TRACER.get_or_init(|| Tracer::claim().map(BiasedLock::new));
    }
    // SAFETY: the caller's promise, which also covers the pointers that the tracer follows.
    unsafe {
        let Some(Some(tracer)) = TRACER.get() else { return plan.call(arguments) };
        let mut expected = Expected::default();
        with_tracer(tracer, |tracer| tracer.enter(function, plan, arguments, &mut expected));
        let code = plan.call(arguments);
        with_tracer(tracer, |tracer| tracer.leave(plan, arguments, &expected, code));
        code
    }
}
