//! Pairing, identifying and revoking the web page's devices.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use super::{Call, Handle, Operation, Permission, Service};
use crate::api::web::{ListDevices, RevokeDevices};
use crate::model::text::{one_line, printable, with_invisible_shown};
use crate::model::{
    Device, DeviceAccess, ErrorKind, EventKind, EventOutcome, Result, digest, secret_word,
};
use crate::store::{NewDevice, NewEvent};

pub const OPERATIONS: &[Operation] =
    &[Operation::of::<ListDevices>(), Operation::of::<RevokeDevices>()];

/// Each letter has 5 bits. A code is short enough to type, and a key is never typed.
const CODE_LETTERS: usize = 16;
const KEY_LETTERS: usize = 52;
const MAX_NAME_CHARS: usize = 60;
const MAX_WRONG_CODES: usize = 5;
const WRONG_CODE_WINDOW: Duration = Duration::from_mins(1);
/// `seen_at` is written only this often, because each write wakes the daemon's tasks.
const SEEN_PRECISION: SignedDuration = SignedDuration::from_mins(5);

/// The times of the latest wrong codes. They are counted for all clients together, because behind a
/// proxy all clients have one address.
#[derive(Default)]
pub struct WrongCodeTimes(Mutex<Vec<Instant>>);

/// A plain hash is enough, because keys and codes are random and too long to guess.
fn hash(secret: &str) -> String {
    digest(secret, 32)
}

/// Ignores letter case, dashes and spaces, and reads look-alike letters as the digits of a code.
fn hash_of_code(typed: &str) -> String {
    let letters: String = typed.chars().filter(char::is_ascii_alphanumeric).collect();
    hash(&letters.to_lowercase().replace('o', "0").replace(['i', 'l'], "1"))
}

fn device_name(given: &str) -> Option<String> {
    let name = one_line(&with_invisible_shown(&printable(given)), MAX_NAME_CHARS);
    (!name.is_empty()).then_some(name)
}

impl Service {
    /// Returns a new code in groups of four letters, and the time at which it expires.
    pub(super) fn add_pairing_code(
        &self,
        access: DeviceAccess,
        name: Option<String>,
        lifetime: Duration,
    ) -> Result<(String, Timestamp)> {
        let groups: Vec<_> = (0..CODE_LETTERS / 4).map(|_| secret_word(4)).collect();
        let (code, expires_at) = (groups.join("-"), Timestamp::now() + lifetime);
        let name = name.as_deref().and_then(device_name);
        self.store().add_pairing_code(&hash_of_code(&code), access, name.as_deref(), expires_at)?;
        // Otherwise someone else's wrong codes could keep the user from pairing.
        self.web.wrong_code_times.0.lock().clear();
        Ok((code, expires_at))
    }

    /// Exchanges a pairing code for a device and its key. A browser that is paired already passes
    /// its device as `earlier`. This is not an operation, since its caller has no permissions yet.
    pub fn pair_device(
        &self,
        code: &str,
        name: &str,
        earlier: Option<&Device>,
    ) -> Result<(Device, String)> {
        let mut wrong_codes = self.web.wrong_code_times.0.lock();
        wrong_codes.retain(|at| at.elapsed() < WRONG_CODE_WINDOW);
        if wrong_codes.len() >= MAX_WRONG_CODES {
            return Err(ErrorKind::Limit
                .because("too many wrong codes have been tried")
                .hint("wait a minute, or run `ackmux web` for a new link"));
        }
        let key = secret_word(KEY_LETTERS);
        let device = self.store().pair_device(&NewDevice {
            code_hash: &hash_of_code(code),
            key_hash: &hash(&key),
            name: device_name(name).as_deref().unwrap_or("browser"),
            replaces: earlier.map(|device| device.id.as_str()),
        })?;
        let Some(device) = device else {
            wrong_codes.push(Instant::now());
            return Err(ErrorKind::Forbidden
                .because("that code is wrong, has been used, or has expired")
                .hint("run `ackmux web` for a new link"));
        };
        self.web.key_changes.send_replace(());
        self.log_device(EventOutcome::Paired, &device);
        Ok((device, key))
    }

    /// Returns the device that has this key. No key works while the page is off.
    pub fn device_with_key(&self, key: &str) -> Result<Option<Device>> {
        let Some(device) = self.store().device_with_key(&hash(key))? else {
            return Ok(None);
        };
        if self.web.address.borrow().is_none() {
            return Err(ErrorKind::Forbidden
                .because("the web page is switched off")
                .hint("`ackmux web` switches it on"));
        } else if Timestamp::now().duration_since(device.seen_at) > SEEN_PRECISION {
            // A full disk must not keep a device from reading.
            let _ = self.store().mark_device_seen(&device.id);
        }
        Ok(Some(device))
    }

    /// Returns once the key no longer works.
    pub async fn until_key_is_refused(&self, key: &str) {
        let mut changes = self.web.key_changes.subscribe();
        while matches!(self.device_with_key(key), Ok(Some(_))) && changes.changed().await.is_ok() {}
    }

    pub fn revoke_devices(&self, devices: &[Device]) -> Result<()> {
        self.store().delete_devices(devices)?;
        self.web.key_changes.send_replace(());
        devices.iter().for_each(|device| self.log_device(EventOutcome::Revoked, device));
        Ok(())
    }

    fn log_device(&self, outcome: EventOutcome, Device { id, name, access, .. }: &Device) {
        let why = format!("the device {id} ({name}, {access})");
        self.context.log_host(None, &NewEvent::action(EventKind::WebDevice, outcome, outcome, why));
    }
}

impl Handle for ListDevices {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<Vec<Device>> {
        service.store().devices()
    }
}

impl Handle for RevokeDevices {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<Vec<Device>> {
        let devices = match self {
            Self::One(wanted) => vec![find(service.store().devices()?, &wanted)?],
            Self::All => {
                service.store().delete_pairing_codes()?;
                service.store().devices()?
            }
        };
        service.revoke_devices(&devices)?;
        Ok(devices)
    }
}

/// An id wins over a name, because a browser chooses its own name.
fn find(mut devices: Vec<Device>, wanted: &str) -> Result<Device> {
    let has_id = |device: &Device| device.id.eq_ignore_ascii_case(wanted);
    match devices.iter().any(has_id) {
        true => devices.retain(has_id),
        false => devices.retain(|device| device.name.to_lowercase() == wanted.to_lowercase()),
    }
    let error = match devices.len() {
        1 => return Ok(devices.remove(0)),
        0 => ErrorKind::NotFound.because(format!("no device has the id or the name {wanted:?}")),
        _ => ErrorKind::Ambiguous.because(format!("several devices are named {wanted:?}")),
    };
    Err(error.hint("`ackmux web devices` shows each device's id"))
}
