import pytest

from tests.support.programs import run_code


@pytest.mark.torch
@pytest.mark.slow
def test_every_kernel_compiles_for_ampere_and_hopper(tmp_path):
    code = """
        from types import SimpleNamespace
        import triton
        import triton.language as tl
        from triton.backends.compiler import GPUTarget
        from feedline._gpu import kernels

        normalising, plain = (tl.uint8, tl.float16, True, False), (tl.float32, tl.int16, False, True)
        forms = {
            "copy": [{}, {}],
            "mix": [{"INPUTS": 3}, {"INPUTS": 0}],
            "resize": [{"TRIANGLES": True}, {"TRIANGLES": False}],
            "warp": [{"BLENDS": True, "REPEATS": False}, {"BLENDS": False, "REPEATS": True}],
        }
        found = [name for name, each in vars(kernels).items() if isinstance(each, triton.JITFunction)]
        assert {name for name in found if not name.startswith("_")} == forms.keys()
        for architecture in (80, 90):
            driver = SimpleNamespace(
                get_current_target=lambda: GPUTarget("cuda", architecture, 32),
                get_current_device=lambda: architecture,
                get_current_stream=lambda device: 0,
            )
            triton.runtime.driver.set_active(driver)
            for name, owns in forms.items():
                for own, ending, channels in zip(owns, (normalising, plain), (4, 1)):
                    constants = {**own, "SOURCE": ending[0], "ENDING": ending, "CHANNELS": channels, "BLOCK": 256}
                    compiled = getattr(kernels, name).warmup(1 << 46, 20, 1, grid=(1, 1), **constants)
                    print(f".target sm_{architecture}" in compiled.asm["ptx"] and len(compiled.asm["cubin"]) > 0)
    """
    done = run_code(code, TRITON_INTERPRET="0", TRITON_CACHE_DIR=str(tmp_path))
    assert done.stdout.split() == ["True"] * 16
