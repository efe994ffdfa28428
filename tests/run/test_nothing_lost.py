"""No output destroys what a user could not make again, or leaves an old verdict standing."""

import os
import shutil
import zipfile
from io import BytesIO
from pathlib import Path

import pytest
from cli_support import REAL, Command
from mcap.reader import make_reader
from recording_support import SLED, backend_of, record, replayed, sled_scene
from scenes import BALL, write_scene

import rtsim
from rtsim.recording import read
from rtsim.recording.settings import RecordingSettings
from rtsim.run.files import check_writable
from rtsim.server.recorder import Recorder

RELEASED = Path(__file__).parents[1] / "released"
OUTPUTS = ("--report=report.json", "--html=page.html", "--junit=junit.xml")


@pytest.fixture
def cli(tmp_path):
    write_scene(tmp_path, object=[BALL])
    return Command(REAL, tmp_path)


@pytest.mark.parametrize("option", ["--report", "--html", "--junit", "--record"])
@pytest.mark.parametrize(
    "content",
    [
        SLED,
        '{"results": [{"passed": true}]}',
        '{"passed": 3, "of": 4}',
        "<!DOCTYPE html><p>Mine",
        "dt = 0.01\n",
    ],
)
def test_a_file_of_another_kind_is_never_replaced(tmp_path, option, content):
    (tmp_path / "mine").write_text(content)
    with pytest.raises(rtsim.Error, match=f"{option} would overwrite .*mine, which is not"):
        check_writable(tmp_path / "mine", option)


def test_a_run_that_cannot_start_leaves_no_earlier_pass_and_no_model_harmed(cli):
    run = ("run", "scene.toml", "--lockstep", "--duration=0.01")
    for _ in range(2):  # its own files it does replace
        assert cli(*run, *OUTPUTS, "--record=run.mcap").returncode == 0
    assert cli(*run, *OUTPUTS, "--misspelt").returncode == 2
    (cli.folder / "robot.urdf").write_text(SLED)
    assert cli(*run, "--report", "robot.urdf").returncode == 2
    assert sorted(path.name for path in cli.folder.iterdir()) == ["robot.urdf", "run.mcap", "scene.toml"]
    assert (cli.folder / "robot.urdf").read_text() == SLED


def test_one_output_that_cannot_be_written_does_not_stop_the_others(cli):
    result = cli("run", "scene.toml", "--lockstep", "--duration=0.01", "--report=/dev/full", *OUTPUTS[1:])
    assert result.returncode == 1 and "cannot write the report /dev/full" in result.stderr
    assert (cli.folder / "page.html").exists() and (cli.folder / "junit.xml").exists()


def test_compare_takes_a_free_name_for_a_page_that_nobody_named(cli):
    (cli.folder / "comparison.html").write_text("mine")
    result = cli("compare", RELEASED / "hardware-1.mcap", RELEASED / "hardware-1.mcap")
    assert "The plots are in comparison-2.html" in result.stdout
    assert (cli.folder / "comparison.html").read_text() == "mine"


@pytest.mark.parametrize("settings", [{}, {"black_box": 1.0}])
def test_a_recording_is_not_replaced_by_an_empty_one_nor_shared(tmp_path, settings):
    path, scene = tmp_path / "run.mcap", sled_scene(tmp_path)
    record(scene, path, 0.02)
    before, source = path.read_bytes(), backend_of(scene)
    with Recorder(RecordingSettings(path, **settings), *source) as idle:
        with pytest.raises(rtsim.Error, match="another run is recording there"):
            Recorder(RecordingSettings(path), *source)
        idle.finish(report := {"passed": False, "end_reason": "interrupted", "failures": ["no tick"]})
    assert path.read_bytes() == before and report["recording"]["files"] == []
    assert not [name for name in os.listdir(tmp_path) if name.startswith(".")]  # noqa: PTH208


@pytest.mark.parametrize("earlier", ["hardware", "failed", "cut short", "passed"])
def test_only_a_recording_that_can_be_made_again_is_replaced(tmp_path, earlier):
    path, aside = tmp_path / "run.mcap", tmp_path / "run.earlier-0002.mcap"
    (tmp_path / "run.earlier-0001.mcap").write_text("taken")
    check = [{"signal": "sled.position.z", "min": 5 if earlier == "failed" else 0}]
    record(sled_scene(tmp_path, check=check), path, 0.02)
    if earlier == "hardware":
        shutil.copy(RELEASED / "hardware-1.mcap", path)
    if earlier == "cut short":
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    before = path.read_bytes()
    record(sled_scene(tmp_path), path, 0.05)
    assert len(read(path).timing["tick"]) == 51
    assert not aside.exists() if earlier == "passed" else aside.read_bytes() == before


@pytest.mark.parametrize(
    "reference",
    ["robot.urdf", "../scenes/robot.urdf", "../../privat-ü/scenes/robot.urdf", "ABSOLUTE", "xacro"],
)
def test_a_recording_names_none_of_the_users_folders_that_the_scene_does_not(tmp_path, reference):
    folder = tmp_path / "privat-ü" / "scenes"
    folder.mkdir(parents=True)
    (folder / "inner.xacro").write_text(SLED)
    (folder / "outer.xacro").write_text(
        '<robot name="it" xmlns:xacro="http://www.ros.org/wiki/xacro">'
        '<xacro:include filename="inner.xacro"/></robot>'
    )
    urdf = {"ABSOLUTE": str(folder / "robot.urdf"), "xacro": "outer.xacro"}.get(reference, reference)
    scene = sled_scene(folder, {"urdf": urdf})
    scene.write_text(scene.read_text().replace("\\u00fc", "ü"))
    record(scene, tmp_path / "run.mcap", 0.02)
    shutil.rmtree(folder)
    assert replayed(tmp_path / "run.mcap").difference is None
    with (tmp_path / "run.mcap").open("rb") as file:
        parts = {each.name: each.data for each in make_reader(file).iter_attachments()}
    archive = zipfile.ZipFile(BytesIO(parts["files.zip"]))
    assert "root/scene.toml" in archive.namelist()
    said = b"".join(
        [parts["manifest.json"], archive.read("answers.json"), *map(str.encode, archive.namelist())]
    )
    assert (b"privat" in said) == ("privat" in urdf)
    assert (tmp_path.name.encode() in said) == (reference == "ABSOLUTE")
