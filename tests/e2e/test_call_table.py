"""The table of wrapped calls, against each installed mpi.h and each MPI's Fortran libraries."""

import itertools
import re
import sys

import pytest

from support.paths import PROBE, ROOT
from support.process import run

sys.path.insert(0, str(ROOT / "tools" / "generators"))
import mpi_table  # noqa: E402
import mpi_wrappers  # noqa: E402

CALLS = mpi_table.read_table(ROOT / "libprobe" / "format" / "calls.txt")
C_NAMES = {entry.symbol: (call, entry) for call in CALLS for entry in mpi_wrappers.entries(call)
           if not entry.fortran}

HANDLE_TYPES = {"request": "Request", "persistent": "Request", "message": "Message",
                "communicator": "Comm", "group": "Group", "datatype": "Datatype", "op": "Op",
                "info": "Info", "window": "Win", "file": "File", "session": "Session"}
# They have a handle by address, but neither make nor free one.
NO_LIFETIME = re.compile(r"MPI_(T_.*|Comm_get_parent|Type_match_size)$")

# For each role, a pattern for its declaration in mpi.h. COUNT is int, or MPI_Count in a _c form.
DECLARATIONS = {
    "sendbuf": r"const void\* (i?buf|inbuf|sendbuf|origin_addr)",
    "recvbuf": r"void\* (buf|outbuf|inoutbuf|recvbuf|origin_addr|result_addr)",
    "packbuf": r"void\* outbuf|const void\* inbuf",
    "inoutbuf": r"void\* (buf|buffer)",
    "comparebuf": r"const void\* compare_addr",
    "base": r"(const )?void\* (base|buffer)",
    "new_base": r"void\* baseptr",
    "size": r"(COUNT|MPI_Aint) size",
    "disp_unit": r"(int|MPI_Aint) disp_unit",
    "color": r"int color",
    "group": r"MPI_Group group",
    "mode": r"int (assert|mpi_assert|amode)",
    "lock_type": r"int lock_type",
    "blocks": r"COUNT count",
    "blocklength": r"COUNT blocklength",
    "blocklengths": r"(const )?COUNT\* array_of_block_?lengths",
    "oldtype": r"MPI_Datatype (old)?type",
    "oldtypes": r"(const )?MPI_Datatype\* array_of_types",
    "committed_type": r"MPI_Datatype\* (data)?type",
    "count": r"COUNT (count|incount|outcount|origin_count)",
    "sendcount": r"COUNT (sendcount|origin_count)",
    "recvcount": r"COUNT (recvcount|result_count)",
    "sendcounts": r"const COUNT\* sendcounts",
    "recvcounts": r"const COUNT\* recvcounts",
    "sdispls": r"const (int|MPI_Aint)\* s?displs",
    "rdispls": r"const (int|MPI_Aint)\* r?displs",
    "type": r"MPI_Datatype (type|datatype|origin_datatype)",
    "sendtype": r"MPI_Datatype (sendtype|origin_datatype)",
    "recvtype": r"MPI_Datatype (recvtype|result_datatype)",
    "sendtypes": r"const MPI_Datatype\* sendtypes",
    "recvtypes": r"const MPI_Datatype\* recvtypes",
    "partitions": r"int partitions",
    "op": r"MPI_Op op",
    "dest": r"int dest",
    "source": r"int source",
    "root": r"int root",
    "tag": r"int (send)?tag",
    "recvtag": r"int (recv)?tag",
    "comm": r"MPI_Comm (comm|comm_old|old_comm|local_comm|intercomm)",
    "status": r"MPI_Status\* \w+",
    "code": r"int errorcode",
    "request": r"MPI_Request\*? \w+",
    "n": r"int (in)?count",
    "flag": r"int\* flag",
    "index": r"int\* inde?x",
    "outcount": r"int\* outcount",
    "indices": r"int\* array_of_indices",
    "win": r"MPI_Win win",
    "target": r"int (target_)?rank",
    "target_disp": r"MPI_Aint target_disp",
    "target_count": r"COUNT target_coun?t",  # misspelt in Open MPI's MPI_Rput
    "target_type": r"MPI_Datatype target_datatype",
    "file": r"MPI_File fh",
    "offset": r"MPI_Offset offset",
    "file_status": r"MPI_Status\* status",
    "queried_type": r"MPI_Datatype \w+",
    "returned_types": r"MPI_Datatype\* array_of_datatypes",
    "str": r"(const )?char\* \w+",
    "argv": r"(int|char)\*? arg[cv]",
    "function": r"\w+_(function|function_c|fn)\*? \w+",
    # A string or a float would change how the other arguments are passed. The rest need a role.
    "_": r"(?!(const )?(char|double|float)\b|MPI_Request\*|MPI_(Op|Win|File) "
         r"|.* ((send|recv)\w+|dest|source|root|target_\w+)$).*",
}
# The type that each check reads. Any other check reads an int, or with a length an array of them.
CHECKED_TYPES = {
    "pointer": r".*\*", "status": r"const MPI_Status\*", "count": "COUNT", "size": "MPI_Offset",
    "counts": r"(const )?COUNT\*", "starts": r"const COUNT\*", "position": r"COUNT\*",
    "coordinates": r"const int\*", "communicator": "MPI_Comm", "bridge": "MPI_Comm",
    "group": "MPI_Group", "info": "MPI_Info", "hints": "MPI_Info", "datatype": "MPI_Datatype",
    "committed": "MPI_Datatype",
}
DECLARATIONS.update({sign + kind: rf"MPI_{name}\* (?!array_of)\w+"
                     for kind, name in HANDLE_TYPES.items() for sign in "+-"})


def prototypes(mpi, tmp_path):
    """Each function's parameters, in one form: 'int tag', 'const int* sendcounts'."""
    source = tmp_path / "include.c"
    source.write_text("#include <mpi.h>\n#ifdef OPEN_MPI\n#include <mpi-ext.h>\n#endif\n")
    text = run([mpi.compiler(), "-E", "-P", source]).expect(0).stdout
    found = {}
    for function, parameters in re.findall(r"\bint\s+(MPIX?_\w+)\s*\(([^()]*)\)", text):
        found[function] = []
        for parameter in parameters.split(","):
            words = re.findall(r"[A-Za-z_]\w*", parameter)
            if len(words) > 1:  # neither void nor ...
                pointer = "*" if re.search(r"[*\[]", parameter) else ""
                found[function].append(f"{' '.join(words[:-1])}{pointer} {words[-1]}")
    assert len(found) > 400
    if "MPI_Precv_init" in found:  # MPI 4.0 misnamed its source
        found["MPI_Precv_init"][4] = found["MPI_Precv_init"][4].replace("dest", "source")
    return found


def roles_fit(name, roles, declared):
    count = "MPI_Count" if C_NAMES[name][1].large or "partitions" in roles else "int"
    return len(roles) == len(declared) and all(
        re.fullmatch(DECLARATIONS[role].replace("COUNT", count), declaration)
        for role, declaration in zip(roles, declared))


def wrapped_prototypes(mpi, tmp_path):
    wrapped = [(name, C_NAMES[name][0].parameters, declared)
               for name, declared in prototypes(mpi, tmp_path).items() if name in C_NAMES]
    assert len(wrapped) > 200
    return wrapped


def test_each_role_has_its_type_and_name_in_the_header(mpi, tmp_path):
    assert [each for each in wrapped_prototypes(mpi, tmp_path) if not roles_fit(*each)] == []


def test_each_check_reads_the_type_that_the_header_has(mpi, tmp_path):
    misfits = []
    for name, _, declared in wrapped_prototypes(mpi, tmp_path):
        call, entry = C_NAMES[name]
        for word, declaration in zip(call.written, declared):
            if checked := re.fullmatch(r"\w+:(\w+)(\[.*)?", word):
                wanted = CHECKED_TYPES.get(checked[1], r"(const )?int\*" if checked[2] else "int")
                wanted = wanted.replace("COUNT", "MPI_Count" if entry.large else "int")
                if not re.fullmatch(wanted + r" \w+", declaration):
                    misfits.append((name, word, declaration))
    assert misfits == []


def test_any_two_roles_in_each_others_place_are_noticed(mpi, tmp_path):
    unnoticed = []
    for name, roles, declared in wrapped_prototypes(mpi, tmp_path):
        for first, second in itertools.combinations(range(len(roles)), 2):
            swapped = list(roles)
            swapped[first], swapped[second] = roles[second], roles[first]
            if swapped != roles and roles_fit(name, swapped, declared):
                unnoticed.append((name, swapped))
    assert unnoticed == []


def test_no_call_that_makes_or_ends_a_request_or_handle_is_missed(mpi, tmp_path):
    by_address = tuple(f"MPI_{name}* " for name in HANDLE_TYPES.values())
    missed = [name for name, declared in prototypes(mpi, tmp_path).items()
              if any(each.startswith(by_address) for each in declared)
              and name not in C_NAMES and not NO_LIFETIME.match(name)]
    assert missed == []


def test_each_callback_is_wrapped(mpi, tmp_path):
    # Conversion functions run only in MPI-IO, which is never taken for a hang.
    missed = [name for name, declared in prototypes(mpi, tmp_path).items()
              if not re.match("MPI_(T_|Register_datarep)", name)
              for position, each in enumerate(declared) if "_function" in each.split()[0]
              and (name not in C_NAMES or C_NAMES[name][0].parameters[position] != "function")]
    assert missed == []


@pytest.mark.parametrize("line, complaint", [
    ("Send sendbuf count type rank tag comm", "unknown role 'rank'"),
    ("Sendrecv sendbuf count type recvbuf count type", "'count' twice"),
    ("Wait request status | completes", "unknown option 'completes'"),
    ("Send sendbuf count type dest tag comm", "send mode"),
    ("[collective]\nBarrier comm", "no shape"),
])
def test_a_mistake_in_the_table_stops_the_build(tmp_path, line, complaint):
    (tmp_path / "calls.txt").write_text(line)
    with pytest.raises(SystemExit, match=rf"calls.txt:\d: MPI_.*{complaint}"):
        mpi_table.read_table(tmp_path / "calls.txt")


def exported(library):
    lines = run(["nm", "-D", "--defined-only", library]).expect(0).stdout.splitlines()
    return {line.split()[-1] for line in lines}


def test_every_fortran_name_of_a_wrapped_call_is_wrapped(mpi):
    program = mpi.compile(ROOT / "tests/e2e/programs/mpi/forms.F90", "-DF08", "-Wl,--no-as-needed")
    libraries = re.findall(r"=> (\S*/libmpi\S+)", run(["ldd", program]).stdout)
    theirs = set().union(*map(exported, libraries))
    stems = {call.name.lower() for call in CALLS}
    names = {symbol for symbol in theirs if symbol.endswith("_")
             and re.sub(r"(_cptr|(_c)?_f08(ts)?(_large)?)?__?$", "", symbol) in stems}
    assert len(names) > 400
    assert names - exported(PROBE) == set()


@pytest.mark.parametrize("library", ["libstdc++", "libmpi", "libgcc_s"])
def test_the_probe_brings_no_library_into_the_job(library):
    assert library not in run(["ldd", PROBE]).expect(0).stdout
