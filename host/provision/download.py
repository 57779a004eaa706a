"""Getting a pinned archive: from the cache, else the mirror, else its publisher or the user's package index."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

import filelock

from edgeagent.store.digests import file_sha256
from edgehost.paths import cache_dir
from edgehost.progress import Progress
from edgehost.provision.lock import Artifact, FetchError

TIMEOUT_S = 30


def downloads_dir() -> Path:
    path = cache_dir() / "downloads"
    path.mkdir(exist_ok=True)
    return path


def fetch(artifact: Artifact, progress: Progress) -> Path:
    """The archive, with its digest checked. EDGE_MIRROR is a URL or folder that has the files."""
    target = downloads_dir() / artifact.file
    with filelock.FileLock(cache_dir() / f"{artifact.file}.lock"):
        if present := find_archive(artifact):
            return present
        staging = cache_dir() / f"{artifact.file}.partial"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        staged, source = staging / artifact.file, _source(artifact)
        try:
            _get(artifact, source, staged, progress)
            if (found := file_sha256(staged)) != artifact.sha256:
                raise FetchError(f"it was refused, because its sha256 is {found}")
            os.replace(staged, target)
        except (FetchError, OSError) as error:
            raise FetchError(_explain(artifact, source, error, target)) from None
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return target


def find_archive(artifact: Artifact) -> Path | None:
    """A sound copy on this computer: in the cache, or where a file: address points."""
    places = filter(None, [_local_path(artifact.url or ""), downloads_dir() / artifact.file])
    return next((path for path in places if path.is_file() and file_sha256(path) == artifact.sha256), None)


def _local_path(source: str) -> Path | None:
    if source.startswith("file:"):
        return Path(url2pathname(urlsplit(source).path))
    return Path(source).expanduser() if source and "://" not in source else None


def _source(artifact: Artifact) -> str | None:
    mirror = os.environ.get("EDGE_MIRROR")
    if not mirror:
        return artifact.url
    return (
        f"{mirror.rstrip('/')}/{quote(artifact.file)}"
        if "://" in mirror
        else str(Path(mirror, artifact.file))
    )


def _get(artifact: Artifact, source: str | None, target: Path, progress: Progress) -> None:
    if source is None:
        progress.note(f"Downloading {artifact.file} from your package index.")
        with progress.task(f"Downloading {artifact.file}"):
            _from_index(artifact, target.parent)
    elif path := _local_path(source):
        shutil.copyfile(path, target)
    else:
        progress.note(f"Downloading {artifact.file} from {_shown(source)}.")
        _from_server(source, target, progress)


def _from_server(url: str, target: Path, progress: Progress) -> None:
    import pooch
    import requests

    with ExitStack() as tasks:
        bar = _Bar(
            lambda total: tasks.enter_context(
                progress.task(f"Downloading {target.name}", total, in_bytes=True)
            )
        )
        try:
            pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 16, timeout=TIMEOUT_S)(
                url, str(target), None
            )
        except requests.HTTPError as error:
            raise FetchError(f"the server answered {str(error).partition(' for url')[0]}") from None
        except requests.exceptions.SSLError:
            raise FetchError(
                "the server's certificate is not trusted (REQUESTS_CA_BUNDLE names others)"
            ) from None
        except requests.ConnectionError, requests.Timeout:
            raise FetchError("the server cannot be reached") from None
        except requests.RequestException as error:
            raise FetchError(f"the download broke off ({type(error).__name__})") from None


class _Bar:
    """The part of tqdm's interface that pooch calls. It sets `total` before the first update."""

    def __init__(self, start: Callable[[int | None], Callable[[int], None]]) -> None:
        self.total = 0
        self._start = start
        self._advance: Callable[[int], None] | None = None

    def update(self, amount: int) -> None:
        self._advance = self._advance or self._start(self.total or None)
        self._advance(amount)

    def reset(self) -> None:
        """pooch fills the bar once more at the end."""
        self._advance = lambda amount: None

    def close(self) -> None:
        pass


def _from_index(artifact: Artifact, folder: Path) -> None:
    """Through pip, which knows the user's index, proxy and credentials."""
    name, version, python, abi, platform = artifact.file.removesuffix(".whl").split("-")
    requirements = folder / "requirements.txt"
    requirements.write_text(f"{name}=={version} --hash=sha256:{artifact.sha256}\n")
    command = [sys.executable, "-P", "-m", "pip", "download", "--quiet", "--no-input", "--retries", "1"]
    command += ["--disable-pip-version-check", "--no-deps", "--only-binary", ":all:", "--dest", str(folder)]
    command += ["--python-version", python.removeprefix("cp"), "--abi", abi, "--platform", platform]
    done = subprocess.run(
        [*command, "-r", str(requirements)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode != 0:
        errors = [line for line in done.stderr.splitlines() if line.startswith("ERROR: ")]
        raise FetchError(f"pip said: {(errors[0] if errors else done.stderr[-300:]).strip()}")


def _explain(artifact: Artifact, source: str | None, error: Exception, target: Path) -> str:
    where = _shown(source) if source else "your package index"
    other = " The file that is there now has another digest." if target.exists() else ""
    return (
        f"Could not get {artifact.file} from {where}: {str(error).rstrip('.')}.\n"
        f"Try again, or get {artifact.url or artifact.file} (sha256 {artifact.sha256}) on another computer, "
        f"and save it as {target}.{other} `edge runtime fetch` gets all such files; EDGE_MIRROR names a mirror."
    )


def _shown(source: str) -> str:
    """Without the password that a mirror's address may hold."""
    parts = urlsplit(source)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl() if parts.netloc else source
