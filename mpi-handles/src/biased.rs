//! A lock that costs its only user no atomic read-modify-write.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, compiler_fence};
use std::time::{Duration, Instant};
use std::{fmt, hint, ptr, thread};

/// Acquisitions in a row that earn a thread the bias of a new lock.
const FIRST_STREAK: u32 = 64;
/// A bias that is revoked sooner than this did not repay the revocation, so the next takes a
/// longer streak to earn, up to the longest.
const BRIEF: Duration = Duration::from_micros(500);
const LONGEST_STREAK: u32 = 1 << 20;

/// A mutual-exclusion lock, biased towards a thread that keeps taking it.
///
/// That thread locks and unlocks with plain loads and stores. Another thread takes the bias away
/// with one `membarrier` call, after which this is a spin lock until some thread earns the bias
/// again. Hold it briefly. It is not re-entrant and is not poisoned by a panic.
///
/// ```
/// let counter = mpi_handles::BiasedLock::new(0);
/// *counter.lock() += 1;
/// assert_eq!(counter.into_inner(), 1);
/// ```
#[repr(C)]
pub struct BiasedLock<T> {
    bias: Bias,
    value: UnsafeCell<T>,
}

// SAFETY: the lock hands the value to one thread at a time.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

/// Holds a [`BiasedLock`] until dropped.
pub struct BiasedGuard<'a, T> {
    held: &'a AtomicBool,
    value: &'a UnsafeCell<T>,
    /// A seat's flag is written by its own thread alone.
    stays_on_thread: PhantomData<*mut T>,
}

struct Bias {
    /// The favoured thread's seat, or [`NOBODY`]. Changed only under `taken`.
    seat: AtomicPtr<Seat>,
    /// The spin lock that everybody else uses.
    taken: AtomicBool,
    /// Guarded by `taken`.
    history: UnsafeCell<History>,
}

/// One thread's flag. A thread that has just lost the bias may still write its flag, so a seat
/// never passes to another thread and lives as long as the lock.
#[repr(align(64))]
struct Seat {
    thread: usize,
    inside: AtomicBool,
}

static NOBODY: Seat = Seat { thread: 0, inside: AtomicBool::new(false) };

struct History {
    last_thread: usize,
    streak_left: u32,
    streak_needed: u32,
    granted: Option<Instant>,
    seats: Vec<std::sync::Arc<Seat>>,
}

impl<T> BiasedLock<T> {
    /// An open lock that favours nobody yet.
    pub const fn new(value: T) -> Self {
        let history = History {
            last_thread: 0,
            streak_left: 0,
            streak_needed: FIRST_STREAK,
            granted: None,
            seats: Vec::new(),
        };
        let bias = Bias {
            seat: AtomicPtr::new(ptr::from_ref(&NOBODY).cast_mut()),
            taken: AtomicBool::new(false),
            history: UnsafeCell::new(history),
        };
        Self { bias, value: UnsafeCell::new(value) }
    }

    /// Waits for the lock.
    #[inline(always)]
    pub fn lock(&self) -> BiasedGuard<'_, T> {
        self.guard(self.bias.enter_favoured().unwrap_or_else(|| self.bias.enter()))
    }

    /// Takes the lock if it is biased towards this thread. This never makes a call.
    #[inline(always)]
    pub fn lock_if_favoured(&self) -> Option<BiasedGuard<'_, T>> {
        self.bias.enter_favoured().map(|held| self.guard(held))
    }

    /// Takes the lock unless it is held or biased towards another thread.
    #[inline]
    pub fn try_lock(&self) -> Option<BiasedGuard<'_, T>> {
        self.bias.enter_favoured().or_else(|| self.bias.try_enter()).map(|held| self.guard(held))
    }

    /// The value, which an exclusive borrow makes safe to reach.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }

    /// Gives the value back.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }

    #[inline(always)]
    fn guard<'a>(&'a self, held: &'a AtomicBool) -> BiasedGuard<'a, T> {
        BiasedGuard { held, value: &self.value, stays_on_thread: PhantomData }
    }
}

impl Bias {
    #[inline(always)]
    fn favoured(&self) -> &Seat {
        // SAFETY: it points to `NOBODY` or into `history.seats`, which only grows.
        unsafe { &*self.seat.load(Acquire) }
    }

    #[inline(always)]
    fn enter_favoured(&self) -> Option<&AtomicBool> {
        let seat = self.favoured();
        if seat.thread != this_thread() || seat.inside.load(Relaxed) {
            hint::cold_path();
            return None;
        }
        seat.inside.store(true, Relaxed);
        // The light half of a fence: `revoke` supplies the rest with `membarrier`.
        compiler_fence(SeqCst);
        if !ptr::eq(self.favoured(), seat) {
            hint::cold_path();
            seat.inside.store(false, Release);
            return None;
        }
        Some(&seat.inside)
    }

    #[cold]
    fn enter(&self) -> &AtomicBool {
        while self.taken.swap(true, Acquire) {
            wait_for_release(&self.taken);
        }
        if !ptr::eq(self.favoured(), &NOBODY) {
            self.revoke();
        }
        self.count_entry()
    }

    #[cold]
    fn try_enter(&self) -> Option<&AtomicBool> {
        let unbiased = || ptr::eq(self.favoured(), &NOBODY);
        if !unbiased() || self.taken.load(Relaxed) || self.taken.swap(true, Acquire) {
            return None;
        }
        if !unbiased() {
            self.taken.store(false, Release);
            return None;
        }
        Some(self.count_entry())
    }

    /// Called with `taken` held.
    fn revoke(&self) {
        let seat = self.favoured();
        if seat.thread == this_thread() {
            self.taken.store(false, Release);
            panic!("a thread took a BiasedLock that it already holds");
        }
        self.seat.store(ptr::from_ref(&NOBODY).cast_mut(), SeqCst);
        if !membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) {
            // A filter installed since we registered. No store stays buffered for this long.
            thread::sleep(Duration::from_millis(10));
        }
        wait_for_release(&seat.inside);
        // SAFETY: `taken` is held.
        let history = unsafe { &mut *self.history.get() };
        history.streak_needed = match history.granted {
            Some(granted) if granted.elapsed() < BRIEF => history.streak_needed * 8,
            _ => history.streak_needed / 2,
        }
        .clamp(FIRST_STREAK, LONGEST_STREAK);
    }

    /// Called with `taken` held and nobody favoured. Returns the flag that now holds the lock.
    fn count_entry(&self) -> &AtomicBool {
        let me = this_thread();
        // SAFETY: `taken` is held, and the borrow is not used once it is released.
        let history = unsafe { &mut *self.history.get() };
        if history.last_thread != me {
            (history.last_thread, history.streak_left) = (me, history.streak_needed);
        }
        history.streak_left = history.streak_left.saturating_sub(1);
        if history.streak_left > 0 || !can_revoke() {
            return &self.taken;
        }
        let seats = &mut history.seats;
        let index = seats.iter().position(|seat| seat.thread == me).unwrap_or_else(|| {
            seats.push(Seat { thread: me, inside: AtomicBool::new(false) }.into());
            seats.len() - 1
        });
        seats[index].inside.store(true, Relaxed);
        self.seat.store(std::sync::Arc::as_ptr(&seats[index]).cast_mut(), Release);
        (history.last_thread, history.granted) = (0, Some(Instant::now()));
        let inside = &self.favoured().inside;
        self.taken.store(false, Release);
        inside
    }
}

fn wait_for_release(flag: &AtomicBool) {
    let mut rounds = 0u32;
    while flag.load(Acquire) {
        match rounds {
            0..200 => hint::spin_loop(),
            200..400 => thread::yield_now(),
            _ => thread::sleep(Duration::from_micros(50)),
        }
        rounds = rounds.saturating_add(1);
    }
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Readies the process for [`BiasedLock`]s. Without this the first lock to need it does so, which
/// takes the kernel milliseconds once the process has a second thread.
pub fn prepare_locks() {
    can_revoke();
}

fn can_revoke() -> bool {
    static REGISTERED: OnceLock<bool> = OnceLock::new();
    *REGISTERED.get_or_init(|| membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED))
}

/// A number that no other live thread has, never zero. Thread-local storage would cost a call
/// from a shared library; the thread pointer costs one instruction.
#[inline(always)]
fn this_thread() -> usize {
    let thread: usize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the psABI keeps the thread control block's own address in its first word.
    unsafe {
        std::arch::asm!("mov {}, fs:0", out(reg) thread, options(nostack, pure, nomem, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: reading the thread pointer has no side effect.
    unsafe {
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) thread, options(nostack, pure, nomem, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    // SAFETY: the call has no preconditions.
    unsafe {
        thread = libc::pthread_self() as usize;
    }
    thread
}

impl<T> Deref for BiasedGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the guard proves that the lock is held.
        unsafe { &*self.value.get() }
    }
}

impl<T> DerefMut for BiasedGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard proves that the lock is held, and is borrowed exclusively.
        unsafe { &mut *self.value.get() }
    }
}

impl<T> Drop for BiasedGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.held.store(false, Release);
    }
}

impl<T: Default> Default for BiasedLock<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> fmt::Debug for BiasedLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BiasedLock").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_update_is_lost_while_the_bias_moves() {
        let lock = BiasedLock::new(0u64);
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    for _ in 0..50 {
                        (0..3000).for_each(|_| *lock.lock() += 1);
                        thread::yield_now();
                    }
                });
            }
        });
        assert_eq!(lock.into_inner(), 3 * 50 * 3000);
    }

    #[test]
    fn try_lock_respects_a_holder_and_a_bias() {
        let lock = BiasedLock::new(());
        for _ in 0..2 * FIRST_STREAK {
            let _held = lock.lock();
            assert!(lock.try_lock().is_none());
        }
        assert_eq!(lock.lock_if_favoured().is_some(), can_revoke());
        let taken = thread::scope(|scope| scope.spawn(|| lock.try_lock().is_some()).join());
        assert_eq!(taken.unwrap(), !can_revoke());
    }
}
