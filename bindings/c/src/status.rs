//! Error codes, their messages, and the wall that no panic passes.

use std::cell::Cell;
use std::ffi::c_char;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use quadmesh::model::DynamicError;
use quadmesh::{EntityError, client, node};

/// The last message with its NUL; a longer one is cut.
const MESSAGE_BYTES: usize = 1024;

thread_local! {
    static MESSAGE: Cell<[u8; MESSAGE_BYTES]> = const { Cell::new([0; MESSAGE_BYTES]) };
}

/// What a call came to. Any value but 0 is a failure, which `qm_error_message` explains.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QmStatus {
    /// It was done.
    Ok = 0,
    /// An argument is null, not UTF-8, not finite, or malformed in another way.
    Invalid,
    /// A value does not fit its field, or an entity is of another class.
    WrongType,
    /// It takes an open step, or a locked client.
    NotOpen,
    /// It cannot be done while a step is open, or while the client is locked.
    Open,
    /// It was called from a callback, or another thread has the handle.
    Busy,
    /// The entity is not in view, or the list has no such item.
    NotFound,
    /// The entity is a ghost, or is not on this node.
    NotOwned,
    /// The request has been answered, or is from an earlier step.
    Stale,
    /// A body or an entity would outgrow its limit.
    TooLarge,
    /// There is no room now. There may be some a tick later.
    Full,
    /// The session or the node cannot do that in its present state.
    WrongState,
    /// The daemon has turned this node away for good.
    Refused,
    /// The game's callback returned false.
    Callback,
    /// The system gave no socket or thread.
    System,
    /// A bug in quadmesh. The handle can only be freed.
    Internal,
}

#[derive(Debug)]
pub struct Failure(QmStatus, String);

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

impl QmStatus {
    pub fn because(self, message: impl Display) -> Failure {
        Failure(self, message.to_string())
    }
}

impl Failure {
    /// Puts what it is about before its message.
    pub fn about(self, subject: impl Display) -> Self {
        Self(self.0, format!("{subject}: {}", self.1))
    }
}

/// Runs the body of an exported function.
pub fn guard(body: impl FnOnce() -> Outcome) -> QmStatus {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let text = formatted.or(panic.downcast_ref::<&str>().copied());
        let text = text.unwrap_or("a panic");
        Err(QmStatus::Internal.because(format_args!("a bug in quadmesh: {text}")))
    });
    let Err(Failure(status, message)) = outcome else {
        return QmStatus::Ok;
    };
    let length = message.floor_char_boundary(MESSAGE_BYTES - 1);
    let mut bytes = [0; MESSAGE_BYTES];
    bytes[..length].copy_from_slice(&message.as_bytes()[..length]);
    MESSAGE.set(bytes);
    status
}

/// Why this thread's last failed call failed. The next failure overwrites it.
#[unsafe(no_mangle)]
pub extern "C" fn qm_error_message() -> *const c_char {
    MESSAGE.with(|message| message.as_ptr().cast_const().cast())
}

impl From<EntityError> for Failure {
    fn from(error: EntityError) -> Self {
        let status = match error {
            EntityError::WrongClass | EntityError::OutOfRange | EntityError::UnknownMember => {
                QmStatus::WrongType
            }
            EntityError::NoSuchItem => QmStatus::NotFound,
            EntityError::TooLarge => QmStatus::TooLarge,
            EntityError::CommitFull => QmStatus::Full,
            _ => QmStatus::Invalid,
        };
        status.because(error)
    }
}

impl From<DynamicError> for Failure {
    fn from(error: DynamicError) -> Self {
        match error {
            DynamicError::State(error) => error.into(),
            DynamicError::Misfit(_) => QmStatus::WrongType.because(error),
            DynamicError::NoSuchField(..) => QmStatus::Invalid.because(error),
        }
    }
}

impl From<node::Error> for Failure {
    fn from(error: node::Error) -> Self {
        let status = match error {
            node::Error::Entity(error) => return error.into(),
            node::Error::NotOwned(_) => QmStatus::NotOwned,
            node::Error::BodyTooLarge | node::Error::TimerTooLarge | node::Error::ReasonTooLong => {
                QmStatus::TooLarge
            }
            node::Error::Stale => QmStatus::Stale,
            node::Error::Draining => QmStatus::WrongState,
            node::Error::Limit(_) => QmStatus::Full,
            _ => QmStatus::Invalid,
        };
        status.because(error)
    }
}

impl From<client::Error> for Failure {
    fn from(error: client::Error) -> Self {
        let status = match error {
            client::Error::Entity(error) => return error.into(),
            client::Error::TooLarge { .. } => QmStatus::TooLarge,
            client::Error::NotPlaying => QmStatus::WrongState,
            client::Error::Backlogged => QmStatus::Full,
            client::Error::NotInView => QmStatus::NotFound,
            _ => QmStatus::Invalid,
        };
        status.because(error)
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::InvalidInput => QmStatus::Invalid.because(error),
            _ => QmStatus::System.because(error),
        }
    }
}
