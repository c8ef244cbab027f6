"""`spikectl locate`, which tells the daemon where to put probes."""

import os
import re
import shutil

import pytest

from harness import build_workload
from harness.binaries import split_off_debug_data, symbol_range, tool

GET_BY_NUMBER = "_ZN5Cache3getEi"
GET_BY_TEXT = "_ZN5Cache3getEPKc"


@pytest.fixture
def program():
    return build_workload("stacks/probed.cpp", flags=["-no-pie", "-rdynamic"])


@pytest.fixture
def locate(spikectl):
    def ask(trigger, *paths):
        fds = [os.open(path, os.O_RDONLY) for path in paths]
        options = [f"--module-fd={index}={fd}" for index, fd in enumerate(fds)]
        answer = spikectl.json("locate", trigger, *options, pass_fds=fds)
        for fd in fds:
            os.close(fd)
        return answer

    return ask


def file_offset(program, address):
    for line in tool("readelf", "-lW", program).splitlines():
        if line.split()[:1] == ["LOAD"]:
            offset, start, _, size = (int(field, 16) for field in line.split()[1:5])
            if start <= address < start + size:
                return address - start + offset


def offsets_of(program, *symbols):
    return sorted(file_offset(program, symbol_range(program, name).start) for name in symbols)


def offsets_in(answer):
    return sorted(site["offset"] for site in answer["sites"])


@pytest.mark.parametrize(
    "name, symbols",
    [
        ("run_query", ["run_query"]),
        ("Cache::get", [GET_BY_NUMBER, GET_BY_TEXT]),
        ("Cache::get(char const *)", [GET_BY_TEXT]),
        (GET_BY_NUMBER, [GET_BY_NUMBER]),
        ("twice", ["_Z5twiceIiET_S0_"]),
        ("twice<int>", ["_Z5twiceIiET_S0_"]),
        ("hidden_helper", ["_ZL13hidden_helperi"]),
    ],
)
def test_a_function_is_found_by_any_of_its_names(locate, program, name, symbols):
    assert symbol_range(program, GET_BY_NUMBER + ".cold")
    assert offsets_in(locate(f"function:{name}", program)) == offsets_of(program, *symbols)


def test_a_stripped_module_is_searched_through_dynsym_and_its_debug_file(locate, program, tmp_path):
    stripped = shutil.copy(program, tmp_path / "stripped")
    debug_file = split_off_debug_data(stripped, tmp_path / "stripped.debug", link=True)
    hidden = offsets_of(program, "_ZL13hidden_helperi")
    assert offsets_in(locate("function:hidden_helper", stripped)) == hidden

    debug_file.unlink()
    assert locate("function:hidden_helper", stripped)["sites"] == []
    answer = locate("function:run_query", __file__, stripped)
    assert offsets_in(answer) == offsets_of(program, "run_query")
    assert answer["sites"][0]["module"] == 1


@pytest.mark.parametrize(
    "trigger, nearest",
    [
        ("function:run_qeury", "run_query"),
        ("function:get", "Cache::get"),
        ("function:cache::Get", "Cache::get"),
        ("usdt:query__start,query__dome", "shop:query__done"),
    ],
)
def test_a_wrong_name_gets_near_matches(locate, program, trigger, nearest):
    answer = locate(trigger, program)
    assert answer["sites"] == [] and answer["near"][0] == nearest


@pytest.mark.parametrize("names", ["query__start,query__done", "shop:query-start,shop:query__done"])
def test_usdt_probes_come_with_their_semaphores(locate, program, names):
    notes = re.findall(
        r"Location: (\w+), Base: \w+, Semaphore: (\w+)", tool("readelf", "-n", program)
    )
    expected = [
        {
            "module": 0,
            "offset": file_offset(program, int(location, 16)),
            "semaphore": file_offset(program, int(semaphore, 16)),
            "end": end,
        }
        for (location, semaphore), end in zip(notes, [False, True])
    ]
    assert len(expected) == 2 and locate(f"usdt:{names}", program)["sites"] == expected
