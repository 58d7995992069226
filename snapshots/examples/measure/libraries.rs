//! The libraries that are measured, and how to get them out of Debian 12's packages.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::build::{failed, run};

const GCC_SOURCES: &str = "/usr/src/gcc-12/gcc-12.2.0-dfsg.tar.xz";

pub struct Library {
    pub name: &'static str,
    package: &'static str,
    origin: Origin,
    /// Within the library's folder in the cache, in which the compilers run.
    sources: &'static str,
    pub flags: &'static str,
}

enum Origin {
    /// A part of GCC's sources, which all libraries of this origin share.
    Gcc,
    /// Files that are copied, since all of `/usr/include` would bring the host's C library with it.
    Files(&'static [&'static str]),
}

pub const LIBRARIES: &[Library] = &[
    Library {
        name: "zlib",
        package: "gcc-12-source",
        origin: Origin::Gcc,
        sources: "zlib/adler32.c zlib/compress.c zlib/crc32.c zlib/deflate.c zlib/inffast.c zlib/inflate.c \
                  zlib/inftrees.c zlib/trees.c zlib/uncompr.c zlib/zutil.c",
        flags: "",
    },
    Library {
        name: "libiberty",
        package: "gcc-12-source",
        origin: Origin::Gcc,
        sources: "libiberty/cp-demangle.c libiberty/safe-ctype.c libiberty/sha1.c libiberty/md5.c",
        flags: "-Iinclude -DSTDC_HEADERS -DHAVE_STDLIB_H -DHAVE_STRING_H -DHAVE_LIMITS_H -DHAVE_STDINT_H \
                -DHAVE_SYS_TYPES_H -DHAVE_ALLOCA_H -DHAVE_DECL_BASENAME=1",
    },
    Library {
        name: "stb",
        package: "libstb-dev",
        origin: Origin::Files(&[
            "/usr/include/stb/stb_image.h",
            "/usr/include/stb/stb_image_write.h",
            "/usr/include/stb/stb_sprintf.h",
        ]),
        sources: "stb_image.c stb_image_write.c stb_sprintf.c",
        flags: "-DSTB_IMAGE_IMPLEMENTATION -DSTB_IMAGE_WRITE_IMPLEMENTATION -DSTB_SPRINTF_IMPLEMENTATION \
                -DSTBI_NO_STDIO -DSTBI_WRITE_NO_STDIO -DSTBI_NO_SIMD -DSTBI_NO_THREAD_LOCALS -DSTB_SPRINTF_NOUNALIGNED",
    },
    Library {
        name: "xxHash",
        package: "libxxhash-dev",
        origin: Origin::Files(&["/usr/include/xxhash.h"]),
        sources: "xxhash.c",
        flags: "-DXXH_IMPLEMENTATION -DXXH_STATIC_LINKING_ONLY -DXXH_VECTOR=0",
    },
    Library {
        name: "Duktape",
        package: "duktape-dev",
        origin: Origin::Files(&[
            "/usr/share/duktape/duktape.c",
            "/usr/share/duktape/duktape.h",
            "/usr/share/duktape/duk_config.h",
        ]),
        sources: "duktape.c",
        // One of the GCCs is for Linux, but must see the same code as the others.
        flags: "-U__linux__ -U__linux -U__unix__ -U__unix -Ulinux -Uunix -U__gnu_linux__",
    },
    Library {
        name: "jsmn",
        package: "libjsmn-dev",
        origin: Origin::Files(&["/usr/include/jsmn.h"]),
        sources: "jsmn.c",
        flags: "-DJSMN_PARENT_LINKS -DJSMN_STRICT",
    },
];

impl Library {
    /// With the driver, which gives it a `main`.
    pub fn sources(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let driver = tdlc_snapshots::path(&format!("examples/measure/drivers/{}.c", self.name));
        self.sources.split_whitespace().map(PathBuf::from).chain([driver])
    }

    pub fn folder(&self, cache: &Path) -> PathBuf {
        cache.join("sources").join(self.package)
    }

    pub fn fetch(&self, cache: &Path) -> Result<(), String> {
        let (folder, partial) = (self.folder(cache), cache.join("sources/partial"));
        if folder.exists() {
            return Ok(());
        }
        let files = if let Origin::Files(files) = self.origin { files } else { &[GCC_SOURCES] };
        if let Some(missing) = files.iter().find(|file| !Path::new(file).exists()) {
            return Err(format!("there is no {missing}; install the package {}", self.package));
        }
        let _ = fs::remove_dir_all(&partial);
        fs::create_dir_all(&partial).map_err(failed(&partial))?;
        if let Origin::Gcc = self.origin {
            eprintln!("unpacking {GCC_SOURCES}");
            let parts = ["zlib", "libiberty", "include"].map(|part| format!("gcc-12.2.0/{part}"));
            run(Command::new("tar").args(["xf", GCC_SOURCES, "--strip-components=1", "-C"]).arg(&partial).args(parts))?;
            // libiberty includes one, and gets its settings as flags.
            fs::write(partial.join("config.h"), "").map_err(failed(&partial))?;
        } else {
            for file in files.iter().map(Path::new) {
                fs::copy(file, partial.join(file.file_name().unwrap_or_default())).map_err(failed(file))?;
            }
            // A library that is one header is its own source.
            for source in self.sources.split(' ').map(|name| partial.join(name)).filter(|path| !path.exists()) {
                fs::copy(source.with_extension("h"), &source).map_err(failed(&source))?;
            }
        }
        fs::rename(&partial, &folder).map_err(failed(&folder))
    }
}
