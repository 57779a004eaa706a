import json

import pytest

import edgehost
from edgeagent.errors import InputError
from edgeemulator import PhoneSpec
from edgehost.app.package import file_stem
from support.phones import attached_phones


@pytest.mark.phone
def test_only_a_debuggable_app_gets_the_model(small_model):
    spec = PhoneSpec(api=24, debuggable_packages=["com.example.app"], release_packages=["com.example.shop"])
    name, options = "it's $(a) model", {"backend": "cpu", "threads": 2}
    with attached_phones(spec) as lab, edgehost.connect() as phone:
        report = phone.deploy(small_model, name, "com.example.app", **options)
        report.assert_passed()
        app = report.deployments[0]["app"]
        model = lab.phones[0].path(f"/data/user/0/com.example.app/{app['file']}")
        assert model.read_bytes() == small_model.read_bytes()
        assert f'"{app["file"].removeprefix("files/")}"' in app["kotlin"]
        configuration = json.loads(model.with_suffix(".json").read_bytes())
        assert (configuration["name"], configuration["backend"], configuration["threads"]) == (name, "cpu", 2)
        assert len(list(model.parent.iterdir())) == 2

        for package, words in {
            "com.example.shop": "debug build",
            "com.example.none": "Install the app",
        }.items():
            report = phone.deploy(small_model, name, package, **options)
            assert report.exit_status == 3 and words in report.errors[0]["message"]
        with pytest.raises(InputError, match="no application id"):
            phone.deploy(small_model, name, "com.example.app; id")


def test_a_computer_has_no_apps_and_nothing_is_deployed(fresh_local, small_model):
    with fresh_local.connect() as computer:
        with pytest.raises(InputError, match="needs an Android phone"):
            computer.deploy(small_model, package="com.example.app")
        assert computer.status() == []


def test_names_never_share_a_file():
    names = ["model", "a b", "a_b", "a/b", "..", "模型", "模特", "x" * 200, "x" * 199]
    stems = list(map(file_stem, names))
    assert stems[0] == "model" and len(set(stems)) == len(names)
    assert all(stem.isascii() and "/" not in stem and len(stem) < 64 and stem[0] != "." for stem in stems)
