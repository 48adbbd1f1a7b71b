//! Opening the database's file, and knowing it from others.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE as LEAVE_LOG;
use rusqlite::{Connection, ErrorCode};

/// "ncms", in SQLite's header.
const APPLICATION_ID: i32 = 0x6e63_6d73;
const SCHEMA_VERSION: i32 = 1;
/// How long another program, such as a backup, may keep the file locked.
const LOCK_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("it is not a message server's database; choose another file")]
    Foreign,
    #[error("its schema has version {0}, and this build knows only {SCHEMA_VERSION}; run a newer build")]
    Newer(i32),
    #[error("another message server is using it")]
    InUse,
    #[error("cannot use {} beside it: {}", .0.display(), .1)]
    Beside(PathBuf, io::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
}

/// Returns the connection, and a lock that keeps other servers out while it lives.
pub fn open(path: &Path) -> Result<(Connection, File), FileError> {
    // SQLite takes a file of one byte for an empty one, and would overwrite it.
    if open_private(path)?.metadata()?.len() == 1 {
        return Err(FileError::Foreign);
    }
    // A real path, which SQLite cannot take for `:memory:` or a URI.
    let path = path.canonicalize()?;
    // SQLite would blame the database for these.
    for file in ["-wal", "-shm"].map(|suffix| beside(&path, suffix)).into_iter().filter(|file| file.exists())
    {
        open_private(&file).map_err(|error| FileError::Beside(file, error))?;
    }
    let sqlite = Connection::open(&path)?;
    sqlite.busy_timeout(LOCK_WAIT)?;

    // Closing a file that is refused must not merge its owner's log into it.
    sqlite.set_db_config(LEAVE_LOG, beside(&path, "-wal").exists())?;
    let is_new = is_new(&sqlite)?;
    let lock_path = beside(&path, "-lock");
    let lock = open_private(&lock_path).map_err(|error| FileError::Beside(lock_path.clone(), error))?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => FileError::InUse,
        TryLockError::Error(error) => FileError::Beside(lock_path, error),
    })?;
    sqlite.set_db_config(LEAVE_LOG, false)?;

    if is_new {
        let schema = include_str!("schema.sql");
        let marks =
            format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {SCHEMA_VERSION}");
        sqlite.execute_batch(&format!("BEGIN; {schema} {marks}; COMMIT"))?;
    }
    // FULL syncs at each commit, so an acknowledged message also outlasts a power cut.
    sqlite.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -65536",
    )?;
    Ok((sqlite, lock))
}

/// Reads only. A file that is neither empty nor of this build's format is an error.
fn is_new(sqlite: &Connection) -> Result<bool, FileError> {
    let marks = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    match sqlite.query_row(marks, [], |row| <(i32, i32, i32)>::try_from(row)) {
        Ok((0, 0, 0)) => Ok(true),
        Ok((APPLICATION_ID, SCHEMA_VERSION, _)) => Ok(false),
        Ok((APPLICATION_ID, version, _)) if version > SCHEMA_VERSION => Err(FileError::Newer(version)),
        Err(error) if error.sqlite_error_code() != Some(ErrorCode::NotADatabase) => Err(error.into()),
        _ => Err(FileError::Foreign),
    }
}

/// A new file is its owner's alone, as it will hold private messages.
fn open_private(path: &Path) -> io::Result<File> {
    // Asked first, as opening a FIFO would wait for its reader.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
