//! A client of a PMIx launcher, through the system's libpmix, which is opened only when needed.
//!
//! The types and numbers are those of the PMIx standard's ABI, the same from version 2 on.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::{offset_of, transmute_copy};
use std::ptr::{null, null_mut};

use static_assertions::const_assert_eq;

use crate::wire::escape;
use crate::{Error, Mapping, Result};

const WHOLE_JOB: u32 = u32::MAX - 1;
const NOT_FOUND: c_int = -46;
const GLOBAL_SCOPE: u8 = 3;
const BOOL: u16 = 1;
const STRING: u16 = 3;
const UINT32: u16 = 14;
const BYTE_OBJECT: u16 = 27;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
struct Proc {
    namespace: [u8; 256],
    rank: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
union Data {
    flag: bool,
    number: u32,
    text: *mut c_char,
    bytes: ByteObject,
    room: [usize; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct ByteObject {
    start: *mut u8,
    length: usize,
}

#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

const_assert_eq!(size_of::<Proc>(), 260);
const_assert_eq!(size_of::<Value>(), 4 * size_of::<usize>());
const_assert_eq!(offset_of!(Info, value), 512 + size_of::<usize>());

impl Info {
    fn flag(name: &str) -> Self {
        let mut info = Self {
            key: [0; 512],
            flags: 0,
            value: Value { kind: BOOL, data: Data { room: [0; 3] } },
        };
        info.key[..name.len()].copy_from_slice(name.as_bytes());
        info.value.data.flag = true;
        info
    }
}

enum Fetched {
    Number(u32),
    Bytes(Vec<u8>),
}

#[derive(Debug)]
pub(super) struct Pmix {
    this: Proc,
    finalize: unsafe extern "C" fn(*const Info, usize) -> c_int,
    abort: unsafe extern "C" fn(c_int, *const c_char, *mut Proc, usize) -> c_int,
    put: unsafe extern "C" fn(u8, *const c_char, *mut Value) -> c_int,
    commit: unsafe extern "C" fn() -> c_int,
    fence: unsafe extern "C" fn(*const Proc, usize, *const Info, usize) -> c_int,
    get: unsafe extern "C" fn(
        *const Proc,
        *const c_char,
        *const Info,
        usize,
        *mut *mut Value,
    ) -> c_int,
    error_string: unsafe extern "C" fn(c_int) -> *const c_char,
}

/// # Safety
/// `library` must be open, and `F` must be the type of a pointer to its function `name`.
unsafe fn function<F>(library: *mut c_void, name: &CStr) -> Result<F> {
    // SAFETY: the caller's promise.
    let address = unsafe { libc::dlsym(library, name.as_ptr()) };
    if address.is_null() {
        return Err(Error::CannotJoin(format!("libpmix has no {}", name.to_string_lossy())));
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { transmute_copy(&address) })
}

fn c_key(key: &str) -> Result<CString> {
    const LIMIT: usize = 511;
    let word = Some(escape(key.as_bytes())).filter(|word| word.len() <= LIMIT);
    word.and_then(|word| CString::new(&*word).ok())
        .ok_or_else(|| Error::KeyTooLong { key: key.into(), limit: LIMIT })
}

impl Pmix {
    pub(super) fn join() -> Result<Self> {
        // SAFETY: the library is the system's, and is never closed. Its plug-ins need its symbols.
        let library =
            unsafe { libc::dlopen(c"libpmix.so.2".as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) };
        if library.is_null() {
            return Err(Error::CannotJoin(
                "the launcher speaks only PMIx, and libpmix.so.2 cannot be loaded; add its \
                 directory to LD_LIBRARY_PATH, or use srun --mpi=pmi2 or Ferry's mpiexec"
                    .into(),
            ));
        }
        // SAFETY: the types are those in the standard's `pmix.h`, and `PMIx_Init` fills in `this`.
        unsafe {
            let init: unsafe extern "C" fn(*mut Proc, *mut Info, usize) -> c_int =
                function(library, c"PMIx_Init")?;
            let mut pmix = Self {
                this: Proc { namespace: [0; 256], rank: 0 },
                finalize: function(library, c"PMIx_Finalize")?,
                abort: function(library, c"PMIx_Abort")?,
                put: function(library, c"PMIx_Put")?,
                commit: function(library, c"PMIx_Commit")?,
                fence: function(library, c"PMIx_Fence")?,
                get: function(library, c"PMIx_Get")?,
                error_string: function(library, c"PMIx_Error_string")?,
            };
            let status = init(&raw mut pmix.this, null_mut(), 0);
            pmix.check("PMIx_Init", status)
                .map_err(|error| Error::CannotJoin(error.to_string()))?;
            Ok(pmix)
        }
    }

    fn check(&self, call: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it returns a static string for any status.
        let text = unsafe { CStr::from_ptr((self.error_string)(status)) };
        Err(Error::Refused(format!("{call} failed: {}", text.to_string_lossy())))
    }

    pub(super) fn rank(&self) -> u32 {
        self.this.rank
    }

    pub(super) fn job(&self) -> String {
        escape(self.this.namespace.split(|&byte| byte == 0).next().unwrap_or_default()).into()
    }

    /// Looks only at what has reached this process, so that a missing key is not waited for.
    fn fetch(&self, rank: u32, key: &str) -> Result<Option<Fetched>> {
        let (owner, key, mut value) = (Proc { rank, ..self.this }, c_key(key)?, null_mut());
        // SAFETY: every pointer is to one live value of its type.
        match unsafe {
            (self.get)(&owner, key.as_ptr(), &Info::flag("pmix.optional"), 1, &raw mut value)
        } {
            NOT_FOUND => return Ok(None),
            status => self.check("PMIx_Get", status)?,
        }
        // SAFETY: a success gives us a value from `malloc`. Its kind says which field is set, and what
        // that points to is from `malloc` and ours too.
        unsafe {
            let Value { kind, data } = value.read();
            libc::free(value.cast());
            let (start, length) = match kind {
                UINT32 => return Ok(Some(Fetched::Number(data.number))),
                STRING if !data.text.is_null() => (data.text.cast(), libc::strlen(data.text)),
                BYTE_OBJECT => (data.bytes.start, data.bytes.length),
                _ => return Ok(None),
            };
            let bytes = if length == 0 {
                Vec::new()
            } else {
                std::slice::from_raw_parts(start, length).to_vec()
            };
            libc::free(start.cast());
            Ok(Some(Fetched::Bytes(bytes)))
        }
    }

    fn number(&self, rank: u32, key: &str) -> Option<u32> {
        match self.fetch(rank, key) {
            Ok(Some(Fetched::Number(number))) => Some(number),
            _ => None,
        }
    }

    pub(super) fn size(&self) -> Result<u32> {
        let size = self.number(WHOLE_JOB, "pmix.job.size");
        size.ok_or_else(|| {
            Error::CannotJoin("the PMIx launcher does not give the job's size".into())
        })
    }

    pub(super) fn appnum(&self) -> Option<u32> {
        self.number(self.rank(), "pmix.appnum")
    }

    pub(super) fn universe_size(&self) -> Option<u32> {
        self.number(WHOLE_JOB, "pmix.univ.size")
    }

    pub(super) fn mapping(&self, size: u32) -> Option<Mapping> {
        Mapping::parse(str::from_utf8(&self.get(WHOLE_JOB, "pmix.anlmap").ok()??).ok()?, size).ok()
    }

    pub(super) fn get(&self, owner: u32, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(match self.fetch(owner, key)? {
            Some(Fetched::Bytes(bytes)) => Some(bytes),
            _ => None,
        })
    }

    pub(super) fn put(&self, key: &str, bytes: &[u8]) -> Result<()> {
        let mut value = Value { kind: BYTE_OBJECT, data: Data { room: [0; 3] } };
        value.data.bytes = ByteObject { start: bytes.as_ptr().cast_mut(), length: bytes.len() };
        // SAFETY: the library copies the key and the bytes, and changes neither.
        self.check("PMIx_Put", unsafe {
            (self.put)(GLOBAL_SCOPE, c_key(key)?.as_ptr(), &raw mut value)
        })
    }

    pub(super) fn barrier(&self) -> Result<()> {
        // SAFETY: it takes no arguments.
        self.check("PMIx_Commit", unsafe { (self.commit)() })?;
        let all = Proc { rank: WHOLE_JOB, ..self.this };
        // SAFETY: each pointer is to one live value.
        self.check("PMIx_Fence", unsafe { (self.fence)(&all, 1, &Info::flag("pmix.collect"), 1) })
    }

    pub(super) fn finalize(&self) -> Result<()> {
        // SAFETY: the list is empty.
        self.check("PMIx_Finalize", unsafe { (self.finalize)(null(), 0) })
    }

    pub(super) fn abort(&self, code: i32) {
        // SAFETY: the empty list means the whole job.
        unsafe { (self.abort)(code, c"MPI_Abort".as_ptr(), null_mut(), 0) };
    }
}
