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
        forms = {"copy": [(), ()], "mix": [(3,), (0,)], "resize": [(True,), (False,)]}
        forms["warp"] = [(True, False), (False, True)]
        found = [name for name, each in vars(kernels).items() if isinstance(each, triton.JITFunction)]
        assert {name for name in found if not name.startswith("_")} == {"run", *forms}
        codes = set()
        for architecture in (80, 90):
            driver = SimpleNamespace(
                get_current_target=lambda: GPUTarget("cuda", architecture, 32),
                get_current_device=lambda: architecture,
                get_current_stream=lambda device: 0,
            )
            triton.runtime.driver.set_active(driver)
            for name, owns in forms.items():
                for own, ending, channels in zip(owns, (normalising, plain), (4, 1)):
                    constants = getattr(kernels, name), own, ending[0], ending, channels, 256
                    compiled = kernels.run.warmup(1 << 46, 20, 1, *constants, grid=(1, 1))
                    codes.add(compiled.asm["ptx"])
                    print(f".target sm_{architecture}" in compiled.asm["ptx"] and len(compiled.asm["cubin"]) > 0)
        print(len(codes))
    """
    done = run_code(code, TRITON_INTERPRET="0", TRITON_CACHE_DIR=str(tmp_path))
    assert done.stdout.split() == ["True"] * 16 + ["16"]
