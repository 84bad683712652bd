from tools.lowest_versions import lowest


def test_floors_become_pins_unless_the_tests_pin_another_version():
    project = {
        "dependencies": ["numpy>=2.1", "rich"],
        "optional-dependencies": {
            "gpu": ["torch>=2.11", "triton>=3.6; sys_platform == 'linux'"],
            "http": ["fsspec[http]>=2025.3,<2030"],
            "peers": ["feedline[http]", "torch==2.13.0", "triton>=3.6"],
        },
    }
    assert lowest(project) == ["fsspec==2025.3", "numpy==2.1", "triton==3.6"]
