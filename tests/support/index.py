"""A package index on loopback, for pip, npm, Go and Cargo, and the packages that it offers."""

import hashlib
import io
import json
import tarfile
import threading
import zipfile
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def wheel(name, code, version="1.0"):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(f"{name}.py", code)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return data.getvalue()


def tarball(name, code, version="1.0.0"):
    return _packed("package", {"package.json": json.dumps({"name": name, "version": version}), "index.js": code})


def _packed(folder, files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"{folder}/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


class Index(ThreadingHTTPServer):
    """It also serves as a user's proxy, since it answers for any host."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.pages = {}
        self.asked = []
        self.login = None
        self.is_open = threading.Event()
        self.is_open.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *error):
        self.is_open.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *details):
        """A killed install hangs up."""

    def offer_to_pip(self, name, code, version="1.0"):
        """Returns the address of its file."""
        file = f"/files/{name}-{version}-py3-none-any.whl"
        self.pages[file] = wheel(name, code, version)
        page = f"/simple/{name}/"
        self.pages[page] = self.pages.get(page, b"<!doctype html>") + f'<a href="{file}">{file[7:]}</a>'.encode()
        return self.url + file

    def offer_to_npm(self, name, code, version="1.0.0"):
        file = f"/{name}/-/{name}-{version}.tgz"
        self.pages[file] = tarball(name, code, version)
        versions = json.loads(self.pages.get(f"/{name}", "{}")).get("versions", {})
        dist = {"tarball": self.url + file, "shasum": hashlib.sha1(self.pages[file]).hexdigest()}
        versions[version] = {"name": name, "version": version, "dist": dist}
        page = {"name": name, "dist-tags": {"latest": version}, "versions": versions}
        self.pages[f"/{name}"] = json.dumps(page).encode()

    def offer_to_go(self, module, code):
        manifest = f"module {module}\n"
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            archive.writestr(f"{module}@v1.0.0/go.mod", manifest)
            archive.writestr(f"{module}@v1.0.0/code.go", code)
        files = {"zip": data.getvalue(), "mod": manifest.encode(), "info": b'{"Version": "v1.0.0"}'}
        self.pages |= {f"/{module}/@v/v1.0.0.{kind}": content for kind, content in files.items()}

    def offer_to_cargo(self, name, code):
        manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\n'
        crate = _packed(f"{name}-1.0.0", {"Cargo.toml": manifest, "src/lib.rs": code})
        entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
        self.pages["/config.json"] = json.dumps({"dl": f"{self.url}/crates"}).encode()
        self.pages[f"/{name[:2]}/{name[2:4]}/{name}"] = json.dumps(entry).encode()
        self.pages[f"/crates/{name}/1.0.0/download"] = crate


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server
        index.asked.append(self.path)
        index.is_open.wait()
        path = "/" + self.path.split("/", 3)[3] if "://" in self.path else self.path
        if index.login and self.headers["Authorization"] != f"Basic {b64encode(index.login.encode()).decode()}":
            self.send_error(401)
        elif path not in index.pages:
            self.send_error(404)
        else:
            self.send_response(200)
            self.send_header("Content-Type", "text/html" if path.endswith("/") else "application/json")
            self.send_header("Content-Length", len(index.pages[path]))
            self.end_headers()
            self.wfile.write(index.pages[path] if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *words):
        pass
