"""Everything that the probe takes from libc is either async-signal-safe or checked at run time."""

import re

import pytest

from support.paths import PROBE, ROOT
from support.process import run

LIBRARIES = [PROBE, PROBE.with_name("libhpcdiag-heap.so")]

# On POSIX's list, or bare system calls, or code that only reads and writes its arguments.
SIGNAL_SAFE = set("""
    abort clock_gettime fcntl flock fstat ftruncate getauxval geteuid getpagesize getpid
    getppid getrlimit getrusage memchr memcmp memcpy memmem memmove memset mkdir mprotect
    process_vm_readv pthread_self pthread_sigmask readlink rmdir sigaddset sigdelset
    sigemptyset sigismember statfs strchr strcmp strcpy strerrordesc_np strlen strncmp strnlen
    symlink stpcpy strstr strtoull
    syscall sysinfo uname _dl_find_object __clone __errno_location __sigaction
    pthread_attr_destroy pthread_attr_init pthread_attr_setdetachstate pthread_attr_setstacksize
""".split())

SAFE_AS_USED = {
    "getenv": "reads the environment, and takes no lock",
    "snprintf": "no format has a width or a position, for which it would allocate",
    "vsnprintf": "as snprintf",
    "sysconf": "only for the clock's rate",
    "pthread_key_create": "at load",
    "pthread_setspecific": "the key is among the first 32, which need no allocation",
    "pthread_once": "libgcc's unwinder, with signals blocked",
    "pthread_mutex_lock": "libgcc's unwinder, for registered frames, which our copy never has",
    "pthread_mutex_unlock": "as pthread_mutex_lock",
    "dlvsym": "finds dlsym and the allocator, before the first lookup",
}


def symbols(library, *options):
    listing = run(["nm", *options, library]).expect(0).stdout
    return [line.split()[-2:] for line in listing.splitlines()]


@pytest.mark.parametrize("library", LIBRARIES, ids=lambda path: path.name)
def test_each_imported_function_is_classified(library):
    build_rules = (ROOT / "libprobe/CMakeLists.txt").read_text()
    listed = re.search(r"set\(unsafe_calls ([^)]*)\)", build_rules)
    checked = {"dl_iterate_phdr", *listed[1].split()}
    table = run(["readelf", "-W", "--dyn-syms", library]).expect(0).stdout
    imported = set(re.findall(r" FUNC +GLOBAL +DEFAULT +UND (\w+)", table))
    assert "syscall" in imported
    assert imported - SIGNAL_SAFE - checked - set(SAFE_AS_USED) == set()


@pytest.mark.parametrize("library", LIBRARIES, ids=lambda path: path.name)
def test_no_variable_waits_for_a_constructor(library):
    """Other libraries' constructors call the probe first, and a forked child runs none again."""
    names = [name for _, name in symbols(library)]
    assert any("start_probe" in name for name in names)
    assert [name for name in names if name.startswith("_GLOBAL__sub_I")] == []
