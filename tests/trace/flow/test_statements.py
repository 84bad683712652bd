"""A function with conditionals must give, for each sample, what Python gives when it calls it on that sample."""

import contextlib
import functools
import importlib.util
import random
import traceback
from collections import defaultdict, namedtuple
from types import SimpleNamespace

import numpy as np
import pytest

import feedline
from feedline import fn
from feedline.pipeline import do_not_convert
from tests.support.pipelines import build, dali, feed, ints, pull

NUMBERS = [np.int32(number) for number in range(-6, 10)]
Pair = namedtuple("Pair", "low high")
SEEN = 0


def traced(function, library=feedline, numbers=NUMBERS, **options):
    def graph():
        return function(feed([np.array(each) for each in numbers], library=library))

    outputs = pull(build(graph, len(numbers), library, enable_conditionals=True, **options))
    return list(zip(*map(ints, outputs), strict=True))


def by_python(function, numbers=NUMBERS):
    results = map(function, numbers)
    return [tuple(map(int, each if isinstance(each, tuple) else [each])) for each in results]


def chain(x):
    same, temporary = 5, "unused"
    if x < -3:
        y, temporary = -x, "left"
    elif same == 4:
        y = 0
    elif x < 2:
        y = 7
    elif same == 5:
        only_here = x * 2
        y = only_here + 1
    else:
        raise AssertionError(temporary)
    return y + len(range(same))


def nested(x):
    y = z = x
    if x > 0:
        if x > 4:
            y += 100
        else:
            z = 3
        z = z * 2
    return y, z


def early_returns(x):
    if x < -4:
        return x, x
    y = x * 3
    if y > 20:
        return y, np.int32(0)
    elif y > 10:
        y = y + 1
    return y, -y


def partial_returns(x):
    if x > 0:
        if x > 6:
            return x * 10
        y = x + 1
    else:
        if x > -3:
            y = x - 1
        else:
            return x * 100
        y = y * 2
    return y + 1000


def returns_in_a_loop(x):
    for limit in (7, 3, -2):
        if limit == 3:
            continue
        with contextlib.nullcontext():
            try:
                if x > limit:
                    return x - limit
            except:  # noqa: E722
                raise AssertionError from None
    return x * x


def logic(x):
    return x > 0 and x < 5, x < -2 or x > 2 or x == 0, not x, not (x > 1 and not x > 3)


def choices(x):
    return (x if x > 0 else -x if x < -2 else 50), -2 < x <= 3, (x > 2 and True), (0 or x)


def structures(x):
    box, table, row = SimpleNamespace(value=x), {"a": x, "b": 1}, [x, x]
    if x > 1:
        box.value, table["a"], pair = x + 1, x + 2, Pair(x, {"k": [x + 3]})
        for index in range(2):
            row[index] = x * index
    else:
        table["b"], pair = x, Pair(0, {"k": [x - 3]})
    return box.value, table["a"], table["b"], *row, pair.low, pair.high["k"][0]


def outer_variables(x):
    global SEEN
    total, SEEN = x, x

    def add(amount=3, *, twice=True):
        nonlocal total
        if total > 0:
            total = total + amount * (1 + twice)

    add()
    if x < 0:
        SEEN = -x
    add(twice=False)
    return SEEN, total


def set_and_return(x):
    def fill(box):
        if x > 2:
            box.value = x * 2
            return

    fill(box := SimpleNamespace(value=x))
    return box.value


class Base:
    def __call__(self, x):
        return x if x > 0 else -x


class Derived(Base):
    def __init__(self):
        self.__kept = 0

    def __call__(self, x):
        if x < 3:
            self.__kept = super().__call__(x) if x < -1 else self.twice(x)
        else:
            self.__kept = self.same(x)
        return self.__kept

    @staticmethod
    def twice(x):
        return 2 * x if x else 9

    @classmethod
    def same(cls, x):
        return x if x != 5 else Derived.twice(x)


def wrapped(function):
    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        return function(*arguments, **keywords)

    return wrapper


@wrapped
def countdown(x, steps):
    if steps and x > 0:
        return countdown(x - 2, steps=steps - 1)
    return x


def callables(x):
    up, down = (lambda y: y + 1 if y > 0 else y), (lambda y: y - 1 if y < 0 else y)
    (mapped,) = map(down, [x])
    folded = functools.reduce(lambda y, step: step(y) if y != 2 else y, [up, up], x)
    return Derived()(x), functools.partial(countdown, steps=3)(x), mapped, folded


def python_only(x):
    names = sorted(locals())
    match names:
        case ["x"] if not (count := len(names)) or count == 1:
            del names
        case _:
            raise AssertionError
    while True:
        if count > 2:
            break
        count += 1
    return x + count


def changes_in_place(x):
    views, scale = [x], np.ones((), np.int32)
    if x > 2:
        views += [x + 1]
        scale *= 5
    else:
        views += [x - 1]
    return views[-1] * scale


def captures(x):
    y = x
    if x > 2:
        match [x + 5]:
            case [y]:
                pass
    return y


def through_other_names(x):
    boxes, tables = [SimpleNamespace(value=0), SimpleNamespace(value=x)], {"a": [1, 2]}
    if x > 0:
        for box in boxes:
            box.value += 5
        alias = tables.get("a")
        alias[0] = 7
        next(iter(tables.values()))[1] = x
    else:
        setattr(boxes[0], "value", -x)  # noqa: B010
        tables["a"] = [3, 4]
    return boxes[0].value, boxes[1].value, *tables["a"]


class Counter:
    step = 1

    def __init__(self):
        self.count, self.history, self.flip = 0, [0], None

    def add(self, amount):
        self.count += amount * Counter.step
        self.history[0] = self.count
        return self.count > 2

    def add_unless(self, condition):
        if condition:
            return
        self.count += 100

    def cached(self, x):
        if self.flip is None:
            self.flip = lambda value: -value
        return self.flip(x)


def through_helpers(x):
    counter, total = Counter(), x - x

    def tally():
        nonlocal total
        total += 3

    counter.count = counter.history[0] = total
    if x > 3:
        counter.add(2)
        tally()
    first = counter.add(5) if x % 2 == 0 else counter.add(1)
    second = x > 0 and counter.add(1)
    counter.add_unless(x < 2)
    return counter.count, counter.history[0], first, second, total


def fills_a_cache(x):
    counter = Counter()
    if x > 0:
        x = counter.cached(x) + 1
    return counter.cached(x)


def appends(x):
    views, settings = [], {"gain": 1}
    if x > 0:
        views.append(x + 1)
        settings.setdefault("shift", 2)
    else:
        views.insert(0, x - 1)
        settings["shift"] = settings.pop("gain") + 5
        settings["gain"] = 3
    return views[0] * settings["gain"] + settings["shift"], len(views)


def changes_an_array(x):
    array = alias = np.zeros((2, 2), np.int32)
    if x > 0:
        array[0][1] = 5
    elif x < -3:
        array += 2
    return alias[0, 1] + x


def makes_its_own(x):
    def options(**given):
        given.setdefault("mode", "b")
        given["mode"] += "c"
        return given

    if x > 0:
        parts, matrix = [], np.eye(2, dtype=np.int32)
        parts.append(len(options()["mode"]))
        matrix[0, 0] = 9
    else:
        parts, matrix = [x], np.ones((2, 2), np.int32)
    return parts[0], matrix[0, 0]


def returns_what_changes_later(x):
    def row_of():
        row = [x, 1]
        if x > 0:
            return row
        row[0] = 50
        row.append(2)
        return row[:2]

    return tuple(row_of())


def assigns_after_a_return(x):
    __private = late = 0

    def mark():
        nonlocal late
        if x > 2:
            return
        late = 5

    mark()
    if x < 0:
        __private = 1
    return x + late + __private


def continues(x):
    for limit in range(4):
        if limit == 1:
            continue
        if x > limit:
            if x % 2 == 0:
                continue
            x = x * 3
        step = x + 10
        if step < 7:
            continue
        x = step
    return x


def keeps_its_kind_of_dict(x):
    if x > 0:  # noqa: SIM108
        table = defaultdict(int, a=x)
    else:
        table = defaultdict(int, a=-x)
    return table["a"] + table["b"]


def fills_a_dict(x):
    steps = {}
    for limit in (3, -2):
        if x > limit:
            if steps.get("up") is None:
                steps["up"] = lambda value: value + 1
            x = steps["up"](x)
    return x


FUNCTIONS = [chain, nested, early_returns, partial_returns, returns_in_a_loop, logic, choices, structures]
FUNCTIONS += [outer_variables, set_and_return, callables, python_only, changes_in_place, captures]
FUNCTIONS += [through_other_names, through_helpers, fills_a_cache, appends, changes_an_array, makes_its_own]
FUNCTIONS += [
    returns_what_changes_later,
    assigns_after_a_return,
    continues,
    keeps_its_kind_of_dict,
    fills_a_dict,
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_each_sample_gets_what_python_gives(function):
    for numbers in (NUMBERS, NUMBERS[:2], NUMBERS[-2:]):  # the short ones leave branches empty
        assert traced(function, numbers=numbers) == by_python(function, numbers)
    assert traced(function, debug=True) == by_python(function)


@pytest.mark.dali
@pytest.mark.parametrize("function", [nested, logic, early_returns, continues, keeps_its_kind_of_dict])
def test_dali_agrees(function):
    assert traced(function) == traced(function, dali())


def random_block(rng, depth):
    def test():
        simple = [f"{rng.choice('xab')} % {rng.randint(2, 4)} == 0" for _ in range(2)]
        return rng.choice([*simple, " and ".join(simple), " or not ".join(simple), "True", "False"])

    lines = []
    for _ in range(rng.randint(1, 3)):
        if depth and rng.random() < 0.6:
            for head in [f"if {test()}:", f"elif {test()}:", "else:"][: rng.randint(1, 3)]:
                lines += [head, *(f"  {line}" for line in random_block(rng, depth - 1))]
        elif depth < 3 and rng.random() < 0.25:
            lines.append(rng.choice([f"return a + {rng.randint(0, 99)}, b", "continue"]))
        else:
            target = rng.choice(["a = {}", "b = {}", "box.c = {}", "row[0] = {}", "put(box, {})"])
            lines.append(target.format(f"{rng.choice([*'xab', 'box.c', 'row[0]'])} + {rng.randint(1, 9)}"))
    return lines


def module_of(source, path):
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


AROUND = """
def put(box, value):
  box.c = value
def f(x):
  box, row = type("Box", (), {"c": x})(), [x]
  return *inner(x, box, row), box.c, row[0]
"""


def test_random_programs(tmp_path):
    for seed in range(20):
        loop = ["for _ in range(2):", *(f"  {line}" for line in random_block(random.Random(seed), 3))]
        lines = ["def inner(x, box, row):", "a = b = x", *loop, "return a, b"]
        function = module_of(AROUND + "\n  ".join(lines), tmp_path / f"program{seed}.py").f
        assert traced(function) == by_python(function), seed


def test_more_continues_than_python_can_nest(tmp_path):
    skips = [f"  if step == {step}: continue" for step in range(45)]
    lines = ["def f(x):", " for step in range(48):", *skips, "  if x > 0: x = x - 2", " return x"]
    function = module_of("\n".join(lines), tmp_path / "skips.py").f
    assert traced(function) == by_python(function)


def test_a_long_chain(tmp_path):
    arms = "".join(f"\n  elif x == {number}: y = x * {number}" for number in range(40))
    function = module_of(
        f"def f(x):\n  if x < 0: y = x{arms}\n  else: y = 0\n  return y", tmp_path / "long.py"
    ).f
    assert traced(function) == by_python(function)


def defines(x):
    if x > 0:

        def step(value):
            return value + 1
    else:

        def step(value):
            return value - 1

    return step(x)


def unset(x):
    if x > 0:
        y = x
    return y


def one_return(x):
    if x > 0:
        return x


def strings(x):
    if x > 0:  # noqa: SIM108
        mode = "a"
    else:
        mode = "b"
    return x + len(mode)


def escapes(x):
    kept = []
    if x > 0:
        kept.append(x + 1)
    return kept[0]


def sets_a_word(x):
    box = SimpleNamespace(mode="a")
    if x > 0:
        box.mode = "bc"
    return x + len(box.mode)


def adds_a_key(x):
    options = {}
    if x > 0:
        options["dtype"] = feedline.types.INT64
    return fn.zeros_like(x, **options)


def adds_to_a_set(x):
    seen = set()
    if x > 0:
        seen |= {1}
    return x + len(seen)


def changes_bytes(x):
    raw = bytearray(1)
    if x > 0:
        raw[0] = 1
    return x + raw[0]


def sets_an_array_twice(x):
    array = np.zeros(2)
    for index in range(2):
        if x > index:
            array[index] = 1
    return array


def assigns_a_seed(x):
    seed = 0
    if x > 0:
        seed += 1
    return fn.random.coin_flip(seed=seed)


def counts(x):
    counters = [SimpleNamespace(n=1)]
    if x > 0:
        for counter in counters:
            counter.n += 1
    return counters[0].n


def appends_unevenly(x):
    views = []
    if x > 0:
        views.extend([x, x + 1])
    else:
        views.append(x - 1)
    return views[0]


def hides_a_node(x):
    kept = []
    if x > 0:
        do_not_convert(lambda: kept.append(x + 1))()
    return kept[0]


def breaks(x):
    for _ in range(2):
        if x > 0:
            break
    return x


@pytest.mark.parametrize(
    "function, kind, message",
    [
        (unset, RuntimeError, r"'y' gets no value in the `else` branch of the condition at .*statements.py"),
        (one_return, RuntimeError, "the other needs a `return` too"),
        (strings, TypeError, "'mode' differs between the branches"),
        (defines, TypeError, "'step' differs between the branches"),
        (escapes, ValueError, "exists only for the samples that take one branch"),
        (appends_unevenly, ValueError, r"list that is changed at .*statements.py.* of 2 and a list of 1"),
        (sets_a_word, TypeError, "the attribute 'mode' that is set at .* differs between the branches"),
        (adds_a_key, RuntimeError, "item 'dtype' of the dict that .* no value in the `else` branch"),
        (adds_to_a_set, TypeError, "the set that is changed at .* differs between the branches"),
        (changes_bytes, TypeError, "the bytearray that is changed at .* would change for all samples"),
        (sets_an_array_twice, TypeError, "an array that a branch has changed"),
        (assigns_a_seed, TypeError, "seed cannot be a node.*a function that the branch calls"),
        (hides_a_node, ValueError, "exists only for the samples that take one branch"),
        (breaks, TypeError, "`break` at .* depends on a node"),
        (lambda x: (x, x) if x > 0 else (x,), ValueError, "a tuple of 2 and a tuple of 1"),
        (lambda x: x if x > 0 else x * 0.5, RuntimeError, "one type, but they give 'int32' and 'float32'"),
        (lambda x: x if x > 0 else x[feedline.newaxis], RuntimeError, "one number of axes"),
        (lambda x: x if x[feedline.newaxis] else -x, RuntimeError, r"must be a scalar \(0-d\)"),
        (lambda x: x and x > 0, RuntimeError, "left operand of `and` must be of type bool, not int32"),
        (lambda x: x > 0 or x, RuntimeError, "right operand of `or`"),
        (do_not_convert(lambda x: nested(x)), TypeError, "enable_conditionals=True"),
    ],
)
def test_mistakes_are_explained(function, kind, message):
    with pytest.raises(kind, match=message):
        traced(function)


@pytest.mark.parametrize(
    "use",
    [
        lambda n: fn.random.coin_flip(seed=n),
        lambda n: fn.random.coin_flip(seed=2 * n + 1),
        lambda n: fn.zeros(shape=[n, 2]),
        lambda n: fn.one_hot(n, num_classes=n),
        lambda n: range(n),
        lambda n: float(n),
        do_not_convert(lambda n: n > 1 or n),
    ],
)
def test_the_assignment_that_made_a_node_is_named(use):
    line = counts.__code__.co_firstlineno + 4
    with pytest.raises(TypeError, match=rf"attribute 'n' that is set at .*py:{line} has become a node"):
        traced(lambda x: use(counts(x)))
    with pytest.raises(TypeError) as caught:
        traced(lambda x: use(counts(x) + x))
    assert "become a node" not in str(caught.value)


def test_a_pipeline_cannot_be_left_unconverted():
    with pytest.raises(ValueError, match="do_not_convert"):
        do_not_convert(feedline.pipeline_def(lambda: 1))
    with pytest.raises(ValueError, match="do_not_convert"):
        build(do_not_convert(lambda: 1), enable_conditionals=True)


def test_tracebacks_keep_the_users_lines():
    def helper(x):
        if x > 0:
            x = x + {}["missing"]
        return x

    with pytest.raises(KeyError) as caught:
        traced(helper)
    frames = [(frame.name, frame.line) for frame in traceback.extract_tb(caught.tb)]
    assert frames[-1] == ("helper", 'x = x + {}["missing"]') and frames[-2][0] == "graph"


def test_a_caught_error_leaves_its_branch():
    def recover(x):
        with contextlib.suppress(TypeError):
            if x > 0:
                fn.cast(x, dtipe=1)
        return x + 1

    assert traced(recover) == [(number + 1,) for number in NUMBERS]
