"""Reductions, joins, fills and picks."""


def cases(dali):
    fn, reductions = dali.fn, dali.fn.reductions

    def reducing(name, source, **options):
        return source, lambda x: getattr(reductions, name)(x, **options)

    return {
        "sum": reducing("sum", "image"),
        "sum of floats": reducing("sum", "floats"),
        "sum of channels": reducing("sum", "image", axes=[2]),
        "min": reducing("min", "image", axes=[0, 1]),
        "max": reducing("max", "floats"),
        "max of boxes": reducing("max", "boxes", axes=[0]),
        "mean": reducing("mean", "image", axes=[0, 1]),
        "mean_square": reducing("mean_square", "floats"),
        "rms": reducing("rms", "image", axes=[0, 1]),
        "variance": ("floats", lambda x: reductions.variance(x, 0.5)),
        "std_dev": ("image", lambda x: reductions.std_dev(x, [99.0, 110.0, 120.0], axes=[0, 1])),
        "normalize": ("image", lambda x: fn.normalize(x, axis_names="HW")),
        "normalize a batch": ("floats", lambda x: fn.normalize(x, axis_names="HW", batch=True)),
        "cat": ("image", lambda x: fn.cat(x, x)),
        "cat channels": ("image", lambda x: fn.cat(x, x, axis=2)),
        "cat boxes": ("boxes", lambda x: fn.cat(x, x)),
        "stack": ("classes", lambda x: fn.stack(x, x, x, axis=2)),
        "stack scalars": ("label", lambda x: fn.stack(x, x)),
        "zeros": ("label", lambda x: (x, fn.zeros(shape=[224, 224]))),
        "ones_like": ("ragged", fn.ones_like),
        "full_like": ("image", lambda x: fn.full_like(x, [1, 2, 3])),
        "choice": ("label", lambda x: (x, fn.random.choice(14))),
        "choice with p": ("label", lambda x: (x, fn.random.choice([1, 2, 3], p=[0.5, 0.25, 0.25]))),
        "beta": ("label", lambda x: (x, fn.random.beta(alpha=0.2, beta=0.2))),
        "permute_batch": ("image", lambda x: fn.permute_batch(x, indices=fn.batch_permutation())),
    }
