//! Who may write to a plugin directory, by its access list. Accounts go by their SIDs, as text.

use std::ffi::c_void;
use std::fs::{self, Metadata};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{GENERIC_ALL, GENERIC_WRITE, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetNamedSecurityInfoW,
    SDDL_REVISION_1, SE_FILE_OBJECT,
};
use windows_sys::Win32::Security::{
    ACCESS_ALLOWED_ACE, ACE_HEADER, DACL_SECURITY_INFORMATION, GetAce, GetTokenInformation, INHERIT_ONLY_ACE,
    OWNER_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{
    CreateDirectoryW, FILE_APPEND_DATA, FILE_WRITE_DATA, WRITE_DAC, WRITE_OWNER,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

const EVERYONE: &str = "S-1-1-0";
/// The system, the administrators and the installer, who can do anything anyway, and two aliases of the owner.
const TRUSTED: [&str; 5] = [
    "S-1-5-18",
    "S-1-5-32-544",
    "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464",
    "S-1-3-0",
    "S-1-3-4",
];
/// What is granted to a packaged app counts only where its user has the right too.
const APP_PREFIX: &str = "S-1-15-";
/// Of a directory, `FILE_WRITE_DATA` is the right to add a file.
const WRITING: u32 = FILE_WRITE_DATA | FILE_APPEND_DATA | WRITE_DAC | WRITE_OWNER | GENERIC_WRITE | GENERIC_ALL;
/// The types of entry that grant a right, plainly or on a condition. Both start as an `ACCESS_ALLOWED_ACE`.
const GRANTS: [u8; 2] = [0, 9];

/// Makes a directory that [`check_private`] accepts, even on a drive whose folders are open to all by default.
pub fn create_directory(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let Some((parent, name)) = path.parent().zip(path.file_name()) else { return fs::create_dir(path) };
    fs::create_dir_all(parent)?;
    // The canonical form may be longer than 260 characters.
    let name = wide(&parent.canonicalize()?.join(name));
    // Nothing is inherited. The user, the system and administrators may do everything, and other users may read.
    let list = format!("D:P(A;OICI;FA;;;{})(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FRFX;;;BU)", own_account()?);
    let (list, mut descriptor) = (wide(list.as_ref()), Local(null_mut()));
    // SAFETY: both strings end in a zero, and the descriptor outlives the call that reads it.
    let made = unsafe {
        let parse = ConvertStringSecurityDescriptorToSecurityDescriptorW;
        succeeded(parse(list.as_ptr(), SDDL_REVISION_1, &raw mut descriptor.0, null_mut()))?;
        let size = size_of::<SECURITY_ATTRIBUTES>() as u32;
        let attributes = SECURITY_ATTRIBUTES { nLength: size, lpSecurityDescriptor: descriptor.0, bInheritHandle: 0 };
        succeeded(CreateDirectoryW(name.as_ptr(), &raw const attributes))
    };
    made.or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
}

/// Fails if another user could put code there.
pub fn check_private(path: &Path, metadata: &Metadata) -> Result<(), String> {
    let unknown = |error| format!("cannot tell who may write to it: {error}");
    let (user, rights) = (own_account().map_err(unknown)?, Rights::of(path).map_err(unknown)?);
    rights.check(&user, metadata.is_dir())
}

struct Rights {
    owner: Option<String>,
    /// Entries that deny are not weighed against these, which errs towards refusing.
    writers: Vec<String>,
}

impl Rights {
    fn of(path: &Path) -> io::Result<Self> {
        // The canonical form has followed links, and may be longer than 260 characters.
        let name = wide(&path.canonicalize().unwrap_or_else(|_| path.to_owned()));
        let (mut owner, mut list, mut descriptor) = (null_mut(), null_mut(), Local(null_mut()));
        let parts = OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION;
        // SAFETY: the name ends in a zero. The owner and the list are null or point into the descriptor, which lives
        // to the end of the function. Each entry starts with a header, whose type says what follows.
        unsafe {
            let error = GetNamedSecurityInfoW(
                name.as_ptr(),
                SE_FILE_OBJECT,
                parts,
                &raw mut owner,
                null_mut(),
                &raw mut list,
                null_mut(),
                &raw mut descriptor.0,
            );
            if error != 0 {
                return Err(io::Error::from_raw_os_error(error.cast_signed()));
            }
            let owner = (!owner.is_null()).then(|| account(owner)).transpose()?;
            // No list, as on FAT, means no limit.
            if list.is_null() {
                return Ok(Self { owner, writers: vec![EVERYONE.into()] });
            }
            let mut writers = Vec::new();
            for index in 0..(*list).AceCount {
                let mut entry = null_mut();
                succeeded(GetAce(list, index.into(), &raw mut entry))?;
                let (header, grant) = (entry.cast::<ACE_HEADER>().read(), entry.cast::<ACCESS_ALLOWED_ACE>());
                let applies = u32::from(header.AceFlags) & INHERIT_ONLY_ACE == 0;
                if applies && GRANTS.contains(&header.AceType) && (*grant).Mask & WRITING != 0 {
                    writers.push(account((&raw mut (*grant).SidStart).cast())?);
                }
            }
            Ok(Self { owner, writers })
        }
    }

    fn check(&self, user: &str, is_directory: bool) -> Result<(), String> {
        let is_other = |sid: &&String| *sid != user && !TRUSTED.contains(&sid.as_str()) && !sid.starts_with(APP_PREFIX);
        if let Some(other) = self.writers.iter().find(is_other) {
            return Err(format!(
                "other users can write to it ({other}), and a plugin runs with your rights; keep it in your profile, \
                 or run icacls on it with /inheritance:d and then with /remove:g *{other}"
            ));
        }
        if is_directory && self.owner.iter().any(|owner| is_other(&owner)) {
            return Err(
                "it belongs to another user, and a plugin runs with your rights; use a directory of yours".into()
            );
        }
        Ok(())
    }
}

fn own_account() -> io::Result<String> {
    // Room for a `TOKEN_USER` and the longest SID, aligned for both.
    let (mut token, mut answer, mut used) = (null_mut(), [0u64; 16], 0);
    let (size, answer) = (size_of_val(&answer) as u32, answer.as_mut_ptr());
    // SAFETY: the token is ours to close. The answer starts with a `TOKEN_USER`, which points at the SID behind it.
    unsafe {
        succeeded(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &raw mut token))?;
        let token = OwnedHandle::from_raw_handle(token);
        succeeded(GetTokenInformation(token.as_raw_handle(), TokenUser, answer.cast(), size, &raw mut used))?;
        account((*answer.cast::<TOKEN_USER>()).User.Sid)
    }
}

/// # Safety
/// `sid` points at a SID.
unsafe fn account(sid: PSID) -> io::Result<String> {
    let mut text = null_mut();
    // SAFETY: on success `text` is a string that ends in a zero, and is ours to free.
    unsafe {
        succeeded(ConvertSidToStringSidW(sid, &raw mut text))?;
        let _owned = Local(text.cast());
        let units: Vec<_> = (0..).map(|index| *text.add(index)).take_while(|&unit| unit != 0).collect();
        Ok(String::from_utf16_lossy(&units))
    }
}

/// Null, or memory that the system has allocated for us.
struct Local(*mut c_void);

impl Drop for Local {
    fn drop(&mut self) {
        // SAFETY: nothing else frees it, and null is allowed.
        unsafe { LocalFree(self.0) };
    }
}

fn succeeded(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn wide(text: &Path) -> Vec<u16> {
    text.as_os_str().encode_wide().chain([0]).collect()
}

#[cfg(test)]
mod tests {
    use windows_sys::Win32::Security::SetFileSecurityW;

    use super::*;

    fn set_list(path: &Path, list: &str) {
        let (name, list, mut descriptor) = (wide(path), wide(list.as_ref()), Local(null_mut()));
        // SAFETY: both strings end in a zero, and the descriptor outlives the call that reads it.
        unsafe {
            let parse = ConvertStringSecurityDescriptorToSecurityDescriptorW;
            succeeded(parse(list.as_ptr(), SDDL_REVISION_1, &raw mut descriptor.0, null_mut())).unwrap();
            succeeded(SetFileSecurityW(name.as_ptr(), DACL_SECURITY_INFORMATION, descriptor.0)).unwrap();
        }
    }

    #[test]
    fn what_everyone_can_write_is_refused_and_a_directory_that_we_make_in_it_is_not() {
        let parent = tempfile::tempdir().unwrap();
        let check = |path: &Path| check_private(path, &path.metadata().unwrap());
        let (own, file) = (parent.path().join("deep/plugins"), parent.path().join("deep/plugins/module.dll"));
        set_list(parent.path(), "D:P(A;OICI;FA;;;WD)");
        assert!(check(parent.path()).unwrap_err().contains("other users can write to it (S-1-1-0)"));
        create_directory(&own).and_then(|()| create_directory(&own)).unwrap();
        fs::write(&file, "").unwrap();
        assert_eq!((check(&own), check(&file)), (Ok(()), Ok(())));

        let mine = format!("D:P(A;;FA;;;{})", own_account().unwrap());
        set_list(&file, &format!("{mine}(A;;FR;;;WD)"));
        assert_eq!(check(&file), Ok(()));
        set_list(&file, &format!("{mine}(A;;FW;;;WD)"));
        assert!(check(&file).unwrap_err().contains("other users can write to it"));
    }

    #[test]
    fn only_the_user_and_those_above_all_users_may_write_or_own() {
        let (ann, bob) = ("S-1-5-21-1-2-3-1001", "S-1-5-21-1-2-3-1002");
        let check = |owner: &str, writers: &[&str], is_directory| {
            let writers = writers.iter().map(|&sid| sid.into()).collect();
            Rights { owner: Some(owner.into()), writers }.check(ann, is_directory)
        };
        assert_eq!(check(ann, &["S-1-5-18", "S-1-5-32-544", ann, "S-1-15-2-1"], true), Ok(()));
        assert_eq!((check("S-1-5-32-544", &[ann], true), check(bob, &[ann], false)), (Ok(()), Ok(())));
        assert!(check(bob, &[ann], true).unwrap_err().contains("belongs to another user"));
        // Everyone, Authenticated Users, Users.
        for other in ["S-1-1-0", "S-1-5-11", "S-1-5-32-545", bob] {
            assert!(check(ann, &[ann, other], false).unwrap_err().contains(&format!("write to it ({other})")));
        }
    }
}
