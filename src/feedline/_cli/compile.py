"""`feedline compile`."""

import tempfile
from pathlib import Path

import click


@click.command()
def compile() -> None:
    """Compile the kernels now, for instance while a container image is built.

    They are kept per CPU model. Set FEEDLINE_CACHE_DIR to choose the folder.
    """
    from feedline._cli.photos import training_recipe, write_photos
    from feedline._kernels.cache import cache_root
    from feedline._kernels.jit import KERNELS
    from feedline._operators.catalogue import catalogue
    from feedline.types import FLOAT, FLOAT16

    if (root := cache_root()) is None:
        raise click.ClickException("no cache folder is writable; set FEEDLINE_CACHE_DIR to one that is")
    click.echo(f"Compiling into {root}. The first time is slow.", err=True)
    catalogue()
    with tempfile.TemporaryDirectory() as folder:  # some kernels come in variants, made as recipes need them
        files = write_photos(Path(folder), 2)
        for dtype in (FLOAT, FLOAT16):
            for layout in ("CHW", "HWC"):
                training_recipe(files, dtype, layout, batch_size=2, num_threads=1, stall_warning=None).run()
    addresses = {kernel.address for kernel in list(KERNELS)}
    click.echo(f"{len(addresses)} kernels are compiled, in {root}")
