"""Writes the files of a package registry into the current directory. Its address is the argument."""

import base64
import hashlib
import io
import json
import sys
import tarfile
import zipfile
from pathlib import Path

URL = sys.argv[1]
NAMES = ["early", "fresh", "later"]


def publish(path: str, content: object) -> None:
    text = content if isinstance(content, (str, bytes)) else json.dumps(content)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode() if isinstance(text, str) else text)


def tarball(top: str, files: dict[str, str], is_bzip2: bool = False) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2" if is_bzip2 else "w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(top + name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(top: str, files: dict[str, str]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(top + name, text)
    return packed.getvalue()


def crate(name: str) -> None:
    archive = tarball(f"{name}-1.0.0/", {
        "Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/lib.rs": f'pub const NAME: &str = "{name}";',
    })
    publish(f"crates/{name}", archive)
    checksum = hashlib.sha256(archive).hexdigest()
    entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}
    publish(f"index/{name[:2]}/{name[2:4]}/{name}", entry)


def node_module(name: str) -> None:
    manifest = {"name": name, "version": "1.0.0"}
    archive = tarball("package/", {
        "package.json": json.dumps(manifest),
        "index.js": f"console.log(exports.NAME = '{name}')",
    })
    path = f"npm-files/{name}/-/{name}-1.0.0.tgz"
    publish(path, archive)
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()
    dist = {"tarball": f"{URL}/{path}", "integrity": integrity, "shasum": hashlib.sha1(archive).hexdigest()}
    publish(f"npm/{name}", {
        "name": name,
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": {**manifest, "dist": dist}},
        "time": {"1.0.0": "2020-01-01T00:00:00.000Z"},
    })


def python_module(name: str) -> str:
    return f"NAME = '{name}'\nprint(NAME)\n"


def wheel(name: str) -> None:
    file, about = f"{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
    files = {
        f"{name}.py": python_module(name),
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = ""
    for path, text in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
        record += f"{path},sha256={digest},{len(text)}\n"
    archive = zipped("", {**files, f"{about}/RECORD": f"{record}{about}/RECORD,,\n"})
    publish(file, archive)
    link = f"/{file}#sha256={hashlib.sha256(archive).hexdigest()}"
    publish(f"simple/{name}/index.html", f'<!DOCTYPE html><a href="{link}">{file}</a>')


def conda_package(name: str) -> tuple[str, dict[str, object]]:
    """Returns the file's name, and its entry in the channel's index."""
    entry = {"name": name, "version": "1.0", "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
    file = f"{name}-1.0-0.tar.bz2"
    module = f"lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages/{name}.py"
    files = {"info/index.json": json.dumps(entry), "info/files": module, module: python_module(name)}
    archive = tarball("", files, is_bzip2=True)
    publish(f"conda/noarch/{file}", archive)
    return file, {**entry, "size": len(archive), "sha256": hashlib.sha256(archive).hexdigest()}


def go_module(name: str) -> None:
    module = f"example.com/{name}"
    files = {"go.mod": f"module {module}\n", "name.go": f'package {name}\n\nconst Name = "{name}"\n'}
    publish(f"go/{module}/@v/list", "v1.0.0\n")
    publish(f"go/{module}/@v/v1.0.0.info", {"Version": "v1.0.0", "Time": "2020-01-01T00:00:00Z"})
    publish(f"go/{module}/@v/v1.0.0.mod", files["go.mod"])
    publish(f"go/{module}/@v/v1.0.0.zip", zipped(f"{module}@v1.0.0/", files))


def jar(name: str) -> None:
    start = f"maven/com/example/{name}/1.0/{name}-1.0"
    coordinates = f"<groupId>com.example</groupId><artifactId>{name}</artifactId><version>1.0</version>"
    publish(f"{start}.pom", f"<project><modelVersion>4.0.0</modelVersion>{coordinates}</project>")
    publish(f"{start}.jar", zipped("", {f"{name}.txt": name}))


publish("index/config.json", {"dl": URL + "/crates/{crate}"})
publish("conda/noarch/repodata.json", {"packages": dict(map(conda_package, NAMES))})
for package in NAMES:
    for kind in [crate, node_module, wheel, go_module, jar]:
        kind(package)
