//! A TCP relay that can stall, as a hung database or a cut cable does: nothing fails, and what
//! was sent arrives once it is mended.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

type Stalled = Arc<(Mutex<bool>, Condvar)>;

pub struct Cable {
    pub address: SocketAddr,
    stalled: Stalled,
}

impl Cable {
    pub fn to(target: SocketAddr) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (address, stalled) = (listener.local_addr().unwrap(), Stalled::default());
        let theirs = stalled.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(target) else {
                    continue;
                };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let ends = [from, to].map(|end| end.try_clone().unwrap());
                    let stalled = theirs.clone();
                    thread::spawn(move || {
                        let _ = carry(&ends[0], &ends[1], &stalled);
                        ends[1].shutdown(Shutdown::Write)
                    });
                }
            }
        });
        Self { address, stalled }
    }

    pub fn stall(&self, stalled: bool) {
        *self.stalled.0.lock().unwrap() = stalled;
        self.stalled.1.notify_all();
    }
}

fn carry(mut from: &TcpStream, mut to: &TcpStream, stalled: &Stalled) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut bytes = vec![0; 1 << 16];
    loop {
        let count = from.read(&mut bytes)?;
        drop(stalled.1.wait_while(stalled.0.lock().unwrap(), |it| *it));
        match count {
            0 => return Ok(()),
            _ => to.write_all(&bytes[..count])?,
        }
    }
}
