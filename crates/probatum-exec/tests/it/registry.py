"""Writes, into the current directory, the files of a registry for cargo, npm and pip. Its address is the argument."""

import base64
import hashlib
import io
import json
import sys
import tarfile
import zipfile
from pathlib import Path

URL = sys.argv[1]


def publish(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())


def tarball(top, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(f"{top}/{name}")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def crate(name):
    archive = tarball(f"{name}-1.0.0", {
        "Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/lib.rs": f'pub const NAME: &str = "{name}";',
    })
    publish(f"crates/{name}", archive)
    checksum = hashlib.sha256(archive).hexdigest()
    entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}
    publish(f"index/{name[:2]}/{name[2:4]}/{name}", entry)


def module(name):
    manifest = {"name": name, "version": "1.0.0"}
    archive = tarball("package", {
        "package.json": json.dumps(manifest),
        "index.js": f"console.log('{name}')",
    })
    path = f"tarballs/{name}/-/{name}-1.0.0.tgz"
    publish(path, archive)
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()
    version = {**manifest, "dist": {"tarball": f"{URL}/{path}", "integrity": integrity}}
    tags = {"latest": "1.0.0"}
    publish(f"npm/{name}", {"name": name, "dist-tags": tags, "versions": {"1.0.0": version}})


def wheel(name):
    file, about = f"{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
    publish(f"simple/{name}/index.html", f'<!DOCTYPE html><a href="/{file}">{file}</a>'.encode())
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(f"{name}.py", f"print('{name}')")
        archive.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{about}/RECORD", "")


publish("index/config.json", {"dl": URL + "/crates/{crate}"})
for package in ["early", "fresh", "later"]:
    crate(package)
    module(package)
    wheel(package)
