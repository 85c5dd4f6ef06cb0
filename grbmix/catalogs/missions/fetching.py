"""Download the current Swift and Fermi catalogues into the user's cache."""

from pathlib import Path
from tempfile import TemporaryDirectory

from grbmix.catalogs.missions import swift
from grbmix.catalogs.missions.recognition import read_path
from grbmix.catalogs.options import Options, as_choice
from grbmix.catalogs.rows import to_sample
from grbmix.models.checks import GrbmixError
from grbmix.models.storage import cache_folder, replacing

SITES = {
    "swift": "https://swift.gsfc.nasa.gov/results/batgrbcat/summary_cflux",
    "fermi": "https://heasarc.gsfc.nasa.gov/FTP/heasarc/dbase/dump",
}
_PATHS = {
    "swift": [f"{folder}/{name}" for name, folder in swift.FILES.items()],
    "fermi": ["heasarc_fermigbrst.tdat.gz"],
}
_TIMEOUT_SECONDS = 30
_LEAST_SHARE = 0.98
"""Catalogues grow. A download with a smaller share of the cached copy's bursts was cut short."""


def location(name: str) -> Path:
    """The folder of the cache that holds a catalogue's files."""
    as_choice("the catalogue to fetch", name, SITES)
    return cache_folder() / "catalogues" / name


def is_cached(name: str) -> bool:
    """Whether `load(name)` needs no download. BATSE is bundled, so it never does."""
    return name == "batse" or all((location(name) / Path(p).name).is_file() for p in _PATHS[name])


def fetch(name: str, *, mirror: str | None = None) -> Path:
    """Download "swift" or "fermi", and return its folder. `mirror` stands in for NASA's address.

    The cached copy is replaced only after every file has arrived and the set has been read.
    """
    import pooch

    folder = location(name)
    folder.mkdir(parents=True, exist_ok=True)
    urls = [f"{(mirror or SITES[name]).rstrip('/')}/{path}" for path in _PATHS[name]]
    download = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    with TemporaryDirectory(dir=folder.parent, prefix=f".{name}-") as temporary:
        staging = Path(temporary)
        try:
            for url in urls:
                download(url, staging / Path(url).name, None)
            _check(staging, folder)
        except (OSError, GrbmixError) as error:
            kept = "; the cached copy is unchanged" if is_cached(name) else ""
            raise GrbmixError(
                f"could not fetch {name} ({_cause(error)}){kept}. To do it by hand, "
                f"put {', '.join(urls)} in {folder}"
            ) from error
        for path in staging.iterdir():
            with replacing(folder / path.name) as new:
                path.replace(new)
    return folder


def _cause(error: Exception) -> str:
    if isinstance(error, GrbmixError):
        return f"the download is unusable: {error}"
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    return getattr(error, "strerror", None) or f"no complete answer: {type(error).__name__}"


def _check(new: Path, old: Path) -> None:
    sample = to_sample(read_path(new, Options()), Options())
    if not sample.provenance.hardness:
        raise GrbmixError("it is not the mission's catalogue")
    try:
        before = len(to_sample(read_path(old, Options()), Options()))
    except GrbmixError:
        return
    if len(sample) < _LEAST_SHARE * before:
        raise GrbmixError(f"it has {len(sample):,} bursts and the cached copy {before:,}")
