"""Former private names of `Pipeline`, until their users have moved to `internals`."""

# mypy: ignore-errors


def _of(path):
    return property(lambda self: getattr(self._internals.configuration, path))


class Former:
    def _built(self):
        runner = self._internals.build()
        return _Old(runner)

    def _traced(self):
        return self._internals.graph

    def _snapshot(self):
        return self._internals.snapshot()

    def _storable_options(self):
        return self._internals.configuration.storable()

    def _scheduler_options(self):
        return self._internals.configuration.options()

    _deliver = property(lambda self: self._internals.delivery)
    _operands = property(lambda self: self._internals.operands)
    _adopt = property(lambda self: self._internals.adopt)
    _own_iter_setup = property(lambda self: self._internals.iter_setup)
    _graph = property(None, lambda self, graph: self._internals.use_graph(graph))
    _scheduler = property(lambda self: None, lambda self, _: None)
    _expected_outputs = property(None, lambda self, _: self._internals.configuration.expected_outputs.clear())
    _gpu, _checkpoint, _enable_checkpointing = map(_of, ("gpu", "checkpoint", "enable_checkpointing"))
    _py_num_workers, _py_start_method = map(_of, ("py_num_workers", "py_start_method"))
    _py_callback_pickler, _stall_warning, _timeout = map(
        _of, ("py_callback_pickler", "stall_warning", "timeout")
    )


class _Old:
    def __init__(self, runner):
        self.runner, self.dictated = runner, runner.is_dictated or None

    def __getattr__(self, name):
        return getattr(self.runner, name)

    def next(self, setup=None, skip_empty=True):
        return self.runner.take(lambda result: result, setup, skip_empty)
