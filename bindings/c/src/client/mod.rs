//! A client's handle, and locking it.

mod playing;
mod session;

use std::convert::Infallible;
use std::ffi::c_void;
use std::mem::MaybeUninit;

use quadmesh::client::{Connection, Options};
use quadmesh::{Client, ConnectToken, ConnectionGuard};

use crate::class::{QmClass, classes};
use crate::foreign::{Growing, Kept, QmText, read_grown, required};
use crate::lender::Lender;
use crate::simulated::{QmStep, Routine, Subject};
use crate::status::{Outcome, QmStatus, guard};
use crate::threads::{connect_aside, this_thread};
use crate::token::read_secret;
use crate::view::{QmView, Side};

/// A player's one connection to the whole world.
pub struct QmClient(QmView);

pub struct ClientSide {
    lender: Lender<Client, ConnectionGuard<'static>>,
    /// The thread that locked it, which alone may give the SDK's lock back.
    locker: usize,
    kept: Kept,
    predict: Option<Routine<QmStep>>,
}

/// What a client says about itself. Only `token` is required.
#[repr(C)]
pub struct QmClientOptions {
    size: usize,
    /// A connect token, from the game's login service.
    token: QmText,
    /// The classes whose fields it reads.
    classes: *const *const QmClass,
    class_count: usize,
    game_version: QmText,
    /// Applies each input to the avatar at once. It runs inside the calls that send an input or
    /// read the prediction, and so on the game's thread. What it returns is ignored.
    predict: QmStep,
    /// For `predict`.
    user: *mut c_void,
}

// SAFETY: it is laid out so, and each member is a number or a nullable pointer.
unsafe impl Growing for QmClientOptions {}

impl ClientSide {
    pub fn connection(&mut self) -> Outcome<&mut Connection> {
        let closed = || QmStatus::NotOpen.because("the client is not locked");
        Ok(self.lender.loan().ok_or_else(closed)?)
    }

    pub fn check_thread(&mut self) -> Outcome {
        match self.lender.loan() {
            Some(_) if self.locker != this_thread() => {
                Err(QmStatus::Busy.because("another thread has locked the client"))
            }
            _ => Ok(()),
        }
    }

    /// The connection, with every input predicted.
    fn predicted(&mut self) -> Outcome<&mut Connection> {
        let (predict, connection) = (self.predict, self.connection()?);
        if let Some(step) = predict {
            connection.predict_now(|it, input| _ = step.run(Subject::Predicted(it), input));
        }
        Ok(connection)
    }
}

fn with_side(client: Option<&QmClient>, body: impl FnOnce(&mut ClientSide) -> Outcome) -> QmStatus {
    guard(|| match &mut *required(client, "the client")?.0.lock()? {
        Side::Client(side) => body(side),
        Side::Node(_) => Err(QmStatus::Invalid.because("the handle is a node's")),
    })
}

fn with_connection(
    client: Option<&QmClient>,
    body: impl FnOnce(&mut Connection) -> Outcome,
) -> QmStatus {
    with_side(client, |side| body(side.connection()?))
}

fn handle(client: Client, predict: Option<Routine<QmStep>>) -> *mut QmClient {
    let side = ClientSide {
        lender: Lender::new(client),
        locker: 0,
        kept: Kept::default(),
        predict,
    };
    Box::into_raw(Box::new(QmClient(QmView::new(Side::Client(side)))))
}

fn declare(options: Options, class: &QmClass) -> Options {
    match class.step {
        Some(step) => options
            .dynamic_deterministic(&class.dynamic, move |it| step.tick(Subject::Predicted(it))),
        None => options.dynamic_class(&class.dynamic),
    }
}

/// Returns at once. The client logs in in the background, and resumes by itself after a lost link.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qm_client_connect(
    options: *const QmClientOptions,
    client: Option<&mut MaybeUninit<*mut QmClient>>,
) -> QmStatus {
    guard(|| {
        let client = required(client, "the place for the client")?.write(std::ptr::null_mut());
        // SAFETY: the caller vouches for the struct.
        let given = unsafe { read_grown(options, "options") }?;
        // SAFETY: and for what it points to.
        let classes = unsafe { classes(given.classes, given.class_count) }?;
        let version = given.game_version.optional("the game version")?;
        let options = Options::new().game_version(version.unwrap_or_default());
        let options = classes.into_iter().fold(options, declare);
        let token = given.token.get("the token")?.parse::<ConnectToken>();
        let token = token.map_err(|why| QmStatus::Invalid.because(why))?;
        let predict = given.predict.map(|it| Routine::new(Some(it), given.user));
        *client = handle(
            connect_aside(move || Client::connect(options, &token))?,
            predict,
        );
        Ok(())
    })
}

/// Logs in as an admin, at the daemon's address for clients. An admin has no avatar and sees
/// nothing, and its commands go to one of the nodes.
#[unsafe(no_mangle)]
pub extern "C" fn qm_client_connect_as_admin(
    daemon: QmText,
    secret: QmText,
    client: Option<&mut MaybeUninit<*mut QmClient>>,
) -> QmStatus {
    guard(|| {
        let client = required(client, "the place for the client")?.write(std::ptr::null_mut());
        let (daemon, secret) = (daemon.get("the daemon")?.to_owned(), read_secret(&secret)?);
        let admin = connect_aside(move || Client::connect_as_admin(daemon, &secret))?;
        *client = handle(admin, None);
        Ok(())
    })
}

/// Leaves, and frees it, locked or not. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qm_client_free(client: *mut QmClient) -> QmStatus {
    guard(|| {
        // SAFETY: it is null or from `handle`, and is dropped only if no call has it.
        unsafe {
            if let Some(view) = client.as_ref().map(|client| &client.0) {
                view.check_unused()?;
                drop(Box::from_raw(client));
            }
        }
        Ok(())
    })
}

/// Its view, which lasts as long as the client. Null gives null.
#[unsafe(no_mangle)]
pub extern "C" fn qm_client_view(client: Option<&QmClient>) -> Option<&QmView> {
    client.map(|client| &client.0)
}

/// Makes the connection stand still until `qm_client_unlock`, so that all calls between the two
/// see one frame. Unlock it before drawing.
#[unsafe(no_mangle)]
pub extern "C" fn qm_client_lock(client: Option<&QmClient>) -> QmStatus {
    with_side(client, |side| {
        if side.lender.loan().is_some() {
            return Err(QmStatus::Open.because("the client is locked already"));
        }
        side.locker = this_thread();
        // SAFETY: the guard alone keeps the reference, and what it gives out borrows the guard.
        let Ok(_) = unsafe { side.lender.lend::<Infallible>(|it| Ok(Some(it.lock()))) };
        Ok(())
    })
}

/// Lets the connection go on, and sends what was given to it. Only the thread that locked it can.
#[unsafe(no_mangle)]
pub extern "C" fn qm_client_unlock(client: Option<&QmClient>) -> QmStatus {
    with_side(client, |side| {
        side.connection()?;
        side.check_thread()?;
        // SAFETY: the guard is dropped at once.
        drop(unsafe { side.lender.recall() });
        side.kept = Kept::default();
        Ok(())
    })
}
