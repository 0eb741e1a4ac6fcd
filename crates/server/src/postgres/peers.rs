//! The open connections, as other threads see them: to count them, cancel their statements, and hold
//! them to their time limits.

use std::collections::BTreeMap;
use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use bitsift_table::Cancel;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::failure::{self, Failure, Result};
use crate::locked;
use crate::secret::random_bytes;

/// How long a client has to read the error of a statement that took too long.
const GRACE: Duration = Duration::from_secs(2);
/// So many may be logging in at once, however few may stay.
const LEAST_WAITING: usize = 100;

#[cfg(target_os = "linux")]
const HUNG_UP: PollFlags = PollFlags::RDHUP;
#[cfg(not(target_os = "linux"))]
const HUNG_UP: PollFlags = PollFlags::empty();

pub(super) struct Peers {
    most: usize,
    /// A connection's own thread holds the only lasting reference, so its socket closes with it.
    open: Mutex<BTreeMap<i32, Weak<Peer>>>,
    last_id: AtomicI32,
    are_closing: AtomicBool,
}

pub(super) struct Peer {
    pub socket: TcpStream,
    /// With the secret, it names this connection in a request to cancel.
    pub id: i32,
    pub secret: i32,
    /// Whether its thread may be waiting for the client to read.
    pub is_sending: AtomicBool,
    activity: Mutex<Activity>,
}

enum Activity {
    LoggingIn {
        deadline: Instant,
    },
    /// It was shut out while it was logging in.
    Refused,
    Idle {
        deadline: Option<Instant>,
    },
    Running {
        cancel: Cancel,
        deadline: Option<Instant>,
        is_cancelled: bool,
    },
}

impl Peers {
    pub fn new(most: usize) -> Peers {
        Peers { most, open: Mutex::default(), last_id: 0.into(), are_closing: false.into() }
    }

    /// Those that have not logged in take no place from those that have, and the oldest makes room.
    pub fn enter(&self, socket: TcpStream, time_to_log_in: Duration) -> io::Result<Arc<Peer>> {
        let waiting = self.all().into_iter().filter_map(|it| Some((it.login_deadline()?, it)));
        let waiting: Vec<_> = waiting.collect();
        if waiting.len() >= self.most.max(LEAST_WAITING)
            && let Some((_, oldest)) = waiting.iter().min_by_key(|it| it.0)
        {
            oldest.refuse(&mut locked(&oldest.activity));
        }
        let mut open = locked(&self.open);
        let ids =
            std::iter::repeat_with(|| self.last_id.fetch_add(1, Ordering::Relaxed) & i32::MAX);
        let id = ids.into_iter().find(|id| *id > 0 && !open.contains_key(id)).unwrap_or_default();
        let activity = Activity::LoggingIn { deadline: Instant::now() + time_to_log_in }.into();
        let secret = i32::from_le_bytes(random_bytes()?);
        let peer = Arc::new(Peer { socket, id, secret, is_sending: false.into(), activity });
        open.insert(id, Arc::downgrade(&peer));
        Ok(peer)
    }

    fn all(&self) -> Vec<Arc<Peer>> {
        let mut open = locked(&self.open);
        open.retain(|_, peer| peer.strong_count() > 0);
        open.values().filter_map(Weak::upgrade).collect()
    }

    /// Gives a place to one that has logged in.
    pub fn admit(&self, peer: &Peer) -> Result<()> {
        let open = locked(&self.open);
        let has_place = |it: &Arc<Peer>| {
            matches!(*locked(&it.activity), Activity::Idle { .. } | Activity::Running { .. })
        };
        if open.values().filter_map(Weak::upgrade).filter(has_place).count() >= self.most {
            let problem = format!(
                "too many clients; the server takes {} at once, by --max-connections",
                self.most
            );
            return Err(Failure::new(failure::TOO_MANY_CONNECTIONS, problem));
        }
        *locked(&peer.activity) = Activity::Idle { deadline: None };
        Ok(())
    }

    pub fn cancel(&self, id: i32, secret: i32) {
        let peer = locked(&self.open).get(&id).and_then(Weak::upgrade);
        if let Some(peer) = peer.filter(|it| it.secret == secret) {
            locked(&peer.activity).cancel();
        }
    }

    /// From now on, a connection ends as soon as it runs no statement.
    pub fn close(&self) {
        self.are_closing.store(true, Ordering::Relaxed);
    }

    pub fn are_closing(&self) -> bool {
        self.are_closing.load(Ordering::Relaxed)
    }

    /// Stops whatever is past its time or has lost its client. Returns how many are open.
    pub fn patrol(&self) -> usize {
        let (peers, now) = (self.all(), Instant::now());
        for peer in &peers {
            let (mut activity, is_sending) =
                (locked(&peer.activity), peer.is_sending.load(Ordering::Relaxed));
            match *activity {
                Activity::LoggingIn { deadline } if now >= deadline || self.are_closing() => {
                    peer.refuse(&mut activity)
                }
                // Its thread wakes, and can still say why the connection ends.
                Activity::Idle { deadline }
                    if self.are_closing() || deadline.is_some_and(|it| now >= it) =>
                {
                    peer.shut(if is_sending { Shutdown::Both } else { Shutdown::Read })
                }
                Activity::Running { deadline: Some(deadline), .. } if now >= deadline => {
                    activity.cancel();
                    if is_sending && now >= deadline + GRACE {
                        peer.shut(Shutdown::Both);
                    }
                }
                Activity::Running { .. } if peer.has_hung_up() => activity.cancel(),
                _ => {}
            }
        }
        peers.len()
    }
}

impl Activity {
    fn cancel(&mut self) {
        if let Activity::Running { cancel, is_cancelled, .. } = self {
            cancel.cancel();
            *is_cancelled = true;
        }
    }
}

impl Peer {
    /// Notes that a statement runs, which `cancel` stops. A cancellation holds until it is [ready](Self::be_ready).
    pub fn work(&self, cancel: Cancel, deadline: Option<Instant>) {
        let mut activity = locked(&self.activity);
        let was_cancelled = matches!(*activity, Activity::Running { is_cancelled: true, .. });
        *activity = Activity::Running { cancel, deadline, is_cancelled: false };
        if was_cancelled {
            activity.cancel();
        }
    }

    /// Notes that all has been sent, and that it is the client's turn.
    pub fn rest(&self) {
        if let activity @ Activity::Running { .. } = &mut *locked(&self.activity) {
            *activity = Activity::Idle { deadline: None };
        }
    }

    /// The same at the end of an exchange. The connection ends if the next has not begun by the `deadline`.
    pub fn be_ready(&self, deadline: Option<Instant>) {
        *locked(&self.activity) = Activity::Idle { deadline };
    }

    /// Fails if its statement is to stop.
    pub fn check(&self) -> Result<()> {
        match *locked(&self.activity) {
            Activity::Running { is_cancelled: true, .. } => {
                Err(bitsift_table::Error::Interrupted.into())
            }
            _ => Ok(()),
        }
    }

    fn login_deadline(&self) -> Option<Instant> {
        if let Activity::LoggingIn { deadline } = *locked(&self.activity) {
            Some(deadline)
        } else {
            None
        }
    }

    fn refuse(&self, activity: &mut Activity) {
        if let Activity::LoggingIn { .. } = activity {
            *activity = Activity::Refused;
            self.shut(Shutdown::Both);
        }
    }

    fn shut(&self, how: Shutdown) {
        // It fails only if the connection is gone already.
        let _ = self.socket.shutdown(how);
    }

    fn has_hung_up(&self) -> bool {
        poll(&mut [PollFd::new(&self.socket, HUNG_UP)], Some(&Timespec::default())) == Ok(1)
    }
}
