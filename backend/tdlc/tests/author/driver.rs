//! `tdlc cc` in a build: how often it starts clang, and under a cache or on another machine.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::{Folder, TDLC, has, said};

const FLAGS: &str = "--target=arm-none-eabi -mcpu=cortex-m3 -Oz -Wall -c a.c";

/// A source with one warning, and a link to the command.
fn project() -> Folder {
    let folder = Folder(tempfile::Builder::new().prefix("tdlc-driver-").tempdir().unwrap());
    folder.write("a.h", "#define STEP 3\n");
    folder.write("a.c", "#include \"a.h\"\nint next(int a) { int unused; return a + STEP; }\n");
    symlink(TDLC, folder.path("tdlc-cc")).unwrap();
    folder
}

fn object(folder: &Folder, name: &str) -> Vec<u8> {
    fs::read(folder.path(name)).unwrap()
}

fn printed(command: &mut Command) -> String {
    let (status, text) = said(command.output().unwrap());
    assert_eq!(status, Some(0), "{command:?}: {text}");
    text
}

#[test]
fn one_start_of_clang_makes_the_files_that_its_plan_makes() {
    if !has("clang-22") {
        return;
    }
    let folder = project();
    folder.write("counted", "#!/bin/sh\necho >>starts\nexec clang-22 \"$@\"\n");
    fs::set_permissions(folder.path("counted"), fs::Permissions::from_mode(0o755)).unwrap();
    for flags in ["-MD -g -fstack-usage", "-MMD -MP -MF out/b.d -MT other -fstack-usage -O2"] {
        // A command line that names its language is left to the plan.
        let [direct, planned] = ["", "-x c"].map(|language| {
            _ = fs::remove_dir_all(folder.path("out"));
            folder.write("out/b.o", "");
            folder.write("starts", "");
            let warnings = folder.succeeds(&format!("cc --clang=./counted {language} {FLAGS} {flags} -o out/b.o"));
            assert_eq!(warnings.matches("unused variable").count(), 1, "{warnings}");
            (folder.read("starts").len(), ["out/b.o", "out/b.d", "out/b.su"].map(|name| object(&folder, name)))
        });
        assert_eq!(direct.0, 1, "{flags}");
        assert_eq!(direct.1, planned.1, "{flags}");
    }
}

#[test]
fn a_mistake_is_told_once_and_leaves_the_object() {
    if has("clang-22") {
        let folder = project();
        folder.write("a.o", "kept");
        folder.write("a.h", "#define STEP nothing\n");
        assert_eq!(folder.fails(&format!("cc {FLAGS}")).matches("undeclared identifier").count(), 1);
        assert_eq!(folder.read("a.o"), "kept");
    }
}

#[test]
fn ccache_finds_the_object_again() {
    if !has("clang-22") || !has("ccache") {
        return;
    }
    let folder = project();
    let ccache =
        |words: &str| printed(folder.command("ccache").env("CCACHE_DIR", folder.path("cache")).args(words.split(' ')));
    folder.succeeds(&format!("cc {FLAGS} -o plain.o"));
    for name in ["first.o", "second.o"] {
        assert!(ccache(&format!("./tdlc-cc {FLAGS} -o {name}")).contains("unused variable"));
        assert_eq!(object(&folder, name), object(&folder, "plain.o"));
    }
    let counts = ccache("--print-stats");
    assert!(counts.contains("\ncache_miss\t1\n") && counts.contains("_cache_hit\t1\n"), "{counts}");
}

#[test]
fn distcc_compiles_on_its_server() {
    if !has("clang-22") || !has("distcc") {
        return;
    }
    let folder = project();
    // Started by root, the server becomes another user, who must reach the command.
    fs::remove_file(folder.path("tdlc-cc")).unwrap();
    fs::copy(TDLC, folder.path("tdlc-cc")).unwrap();
    fs::set_permissions(folder.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    let compiler = folder.path("tdlc-cc").display().to_string();
    folder.write("allowed", &format!("{compiler}\n"));

    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let words = format!(
        "--daemon --no-detach --no-fork --log-stderr --listen 127.0.0.1 --allow 127.0.0.1 --port {}",
        address.port()
    );
    let mut server = folder.command("distccd");
    server.args(words.split(' ')).env("DISTCC_CMDLIST", folder.path("allowed")).stderr(Stdio::null());
    let mut server = server.spawn().unwrap();
    while TcpStream::connect(address).is_err() && server.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let mut client = folder.command("distcc");
    client.env("DISTCC_DIR", folder.path("")).env("DISTCC_HOSTS", address.to_string()).env("DISTCC_FALLBACK", "0");
    let (status, text) = said(client.arg(compiler).args(FLAGS.split(' ')).output().unwrap());
    _ = server.kill().and_then(|()| server.wait());

    assert_eq!(status, Some(0), "{text}");
    folder.succeeds(&format!("cc {FLAGS} -o plain.o"));
    assert_eq!(folder.succeeds("dis a.o"), folder.succeeds("dis plain.o"));
}
