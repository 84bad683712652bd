"""Rewrites the syntax tree of one function. Its own lines stay where they are, for tracebacks and debuggers.

The new code reaches its helpers through free variables with names like `<pick>`, which no source can spell.
Nested functions are left as they are: each is rewritten if and when it is called.
"""

import ast
from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any, TypeVar

T = TypeVar("T", bound=ast.AST)
_SCOPES = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef
_BINDERS = ast.FunctionDef, ast.ClassDef, ast.MatchAs, ast.MatchStar  # they assign without an `ast.Name`
_FRAME = "<frame>"


def _placed(new: T, model: Any) -> T:
    """Puts the parts of `new` that have no position at the start of `model`."""
    pending: list[Any] = [new]
    while pending:
        node = pending.pop()
        if not hasattr(node, "lineno"):
            if "lineno" in node._attributes:
                node.lineno = node.end_lineno = model.lineno
                node.col_offset = model.col_offset
                node.end_col_offset = (
                    model.end_col_offset if model.end_lineno == model.lineno else model.col_offset
                )
            pending += ast.iter_child_nodes(node)
    return new


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _assign(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _helper(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(_name(f"<{name}>"), list(arguments), [])


def _member(owner: str, name: str) -> ast.Attribute:
    return ast.Attribute(_name(owner), name, ast.Load())


def _method(owner: str, name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(_member(owner, name), list(arguments), [])


def parameters(names: Iterable[str]) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def _lazy(value: ast.expr) -> ast.Lambda:
    return ast.Lambda(parameters([]), value)


def _leave(value: ast.expr | None) -> ast.Return:
    return ast.Return(_method(_FRAME, "leave", value or ast.Constant(None)))


def _walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """All nodes that belong to the function itself."""
    pending = list(nodes)[::-1]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, _SCOPES):
            pending += list(ast.iter_child_nodes(node))[::-1]


def _has(kind: Any, *nodes: ast.AST) -> bool:
    return any(isinstance(node, kind) for node in _walk(nodes))


def _is_plain(node: ast.expr) -> bool:
    """Whether evaluating it once more, or earlier, does no harm."""
    return not _has((ast.Call, ast.NamedExpr), node)


def _assigned(*statements: ast.stmt) -> Iterator[str]:
    for node in _walk(statements):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, _BINDERS) and node.name:
            yield node.name


def _with_flag(block: list[ast.stmt], flag: str) -> list[ast.stmt]:
    """A loop's body in which `continue` sets the flag, and what it would skip is a branch. A node can decide that."""
    for at, statement in enumerate(block):
        if isinstance(statement, ast.Continue):
            return [*block[:at], _placed(_assign(flag, ast.Constant(True)), statement)]
        if isinstance(statement, ast.If) and _has(ast.Continue, statement):
            statement.body = _with_flag(statement.body, flag)
            statement.orelse = _with_flag(statement.orelse, flag)
            if (rest := block[at + 1 :]) and flag in _assigned(statement):
                guard = ast.If(ast.UnaryOp(ast.Not(), _name(flag)), _with_flag(rest, flag), [])
                return [*block[: at + 1], _placed(guard, statement)]
    return block


def replace_continues(body: list[ast.stmt]) -> None:
    for number, loop in enumerate([node for node in _walk(body) if isinstance(node, ast.For | ast.While)]):
        if _has(ast.Continue, loop):
            flag = f"<continues {number}>"
            loop.body = [_placed(_assign(flag, ast.Constant(False)), loop), *_with_flag(loop.body, flag)]


def _cache_slot(test: ast.expr) -> str | None:
    """The source of the attribute or item that a test finds empty, as one does before filling a cache."""
    match test:
        case ast.Compare(ast.Call(ast.Attribute(owner, "get"), [key]), [ast.Is()], [ast.Constant(None)]):
            return ast.unparse(ast.Subscript(owner, key, ast.Load()))
        case ast.Compare(ast.Attribute() | ast.Subscript() as slot, [ast.Is()], [ast.Constant(None)]):
            return ast.unparse(slot)
        case ast.Compare(key, [ast.NotIn()], [owner]):
            return ast.unparse(ast.Subscript(owner, key, ast.Load()))
        case ast.UnaryOp(ast.Not(), ast.Call(ast.Name("hasattr"), [owner, ast.Constant(str(name))])):
            return ast.unparse(ast.Attribute(owner, name, ast.Load()))
    return None


class Rewriter(ast.NodeTransformer):
    """`class_name` is that of the enclosing class, and `receiver` the parameter that a bare `super()` means."""

    def __init__(self, body: list[ast.stmt], class_name: str, receiver: str | None) -> None:
        self._body, self._prefix, self._receiver = body, class_name.lstrip("_"), receiver
        self._count, self._all_assigned = 0, list(_assigned(*body))
        self._in_loop: list[str] = []  # the conditionals between here and the innermost loop
        self._cache_slots: list[str | None] = []  # of the tests that lead here

    def rewritten(self) -> ast.stmt:
        frame = ast.withitem(_helper("Frame", self._variables()), ast.Name(_FRAME, ast.Store()))
        last = _placed(_leave(None), self._body[-1])
        return _placed(ast.With([frame], [*self._block(self._body), last]), self._body[0])

    def _block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        visited = [self.visit(statement) for statement in statements]
        return [each for result in visited for each in (result if isinstance(result, list) else [result])]

    def _untouched(self, node: T) -> T:
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = visit_ClassDef = _untouched

    def _variables(self) -> ast.Tuple:
        """Those that a branch may assign to: a branch of this function, or of one that calls it."""
        nodes = list(_walk(self._body))
        is_local = {name: True for node in nodes if isinstance(node, ast.If) for name in _assigned(node)}
        for node in nodes:
            if isinstance(node, ast.Global | ast.Nonlocal):
                is_local |= dict.fromkeys(node.names, False)
        made = [_helper("Variable", _lazy(_name(name)), ast.Constant(is_local[name])) for name in is_local]
        return ast.Tuple(list(made), ast.Load())

    def _mangled(self, name: str) -> str:
        is_private = self._prefix and name.startswith("__") and not name.endswith("__")
        return f"_{self._prefix}{name}" if is_private else name

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        self._count += 1
        name = f"<if {self._count}>"
        # After a `return`, the rest of the function is a branch too.
        assigned = self._all_assigned if _has(ast.Return, node) else _assigned(node)
        names = ast.Tuple([ast.Constant(self._mangled(each)) for each in dict.fromkeys(assigned)], ast.Load())
        start = _assign(name, _helper("Conditional", _name(_FRAME), names))
        cases: list[tuple[ast.expr, list[ast.stmt]]] = []
        rest: list[ast.stmt] = [node]
        while len(rest) == 1 and isinstance(rest[0], ast.If):
            cases.append((rest[0].test, rest[0].body))
            rest = rest[0].orelse
        if rest:
            cases.append((_placed(ast.Constant(True), rest[0]), rest))
        statements: list[ast.stmt] = [_placed(start, node)]
        self._in_loop.append(name)
        for test, body in cases:
            self._cache_slots.append(_cache_slot(test))
            runs = ast.BoolOp(ast.And(), [_member(name, "is_open"), _method(name, "case", self.visit(test))])
            block = ast.With([ast.withitem(_name(name))], [ast.If(runs, self._block(body), [])])
            statements.append(_placed(block, test))
            self._cache_slots.pop()
        self._in_loop.pop()
        end = ast.If(_method(name, "finish"), [_leave(_member(name, "result"))], [])
        return [*statements, _placed(end, node)]

    def visit_Return(self, node: ast.Return) -> ast.stmt:
        return _placed(_leave(node.value and self.visit(node.value)), node)

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.generic_visit(node)
        if node.handlers:  # a bare `except` must not take a traced `return` for an error
            node.handlers.insert(
                0, _placed(ast.ExceptHandler(_name("<Returned>"), None, [ast.Raise()]), node)
            )
        return node

    def _loop(self, node: ast.For | ast.While) -> ast.AST:
        body, outer = node.body, self._in_loop
        node.body = []
        self.generic_visit(node)
        self._in_loop = []
        node.body, self._in_loop = self._block(body), outer
        return node

    visit_For = visit_While = _loop

    def _jump(self, node: ast.Break | ast.Continue) -> list[ast.stmt]:
        word = type(node).__name__.lower()
        checks = [
            _placed(ast.Expr(_method(name, "refuse", ast.Constant(word))), node) for name in self._in_loop
        ]
        return [*checks, node]

    visit_Break = visit_Continue = _jump

    def visit_Match(self, node: ast.Match) -> ast.AST:
        node.subject = self.visit(node.subject)
        for case in node.cases:  # patterns look like expressions, but are none
            case.guard, case.body = case.guard and self.visit(case.guard), self._block(case.body)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.AST]:
        if not _is_plain(node.target):
            return [self.generic_visit(node)]
        old = deepcopy(node.target)
        old.ctx = ast.Load()
        before: list[ast.AST] = [ast.Expr(_helper("changing_in_place", self.visit(old)))]
        if isinstance(old, ast.Name):  # it goes on from its stand-in, if it has one
            before.append(_assign(old.id, self.visit(old)))
        return [*(_placed(each, node) for each in before), self.generic_visit(node)]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.target, node.value = self.visit(node.target), node.value and self.visit(node.value)
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _placed(_helper("usable", node), node) if isinstance(node.ctx, ast.Load) else node

    def _access(self, node: ast.Attribute | ast.Subscript) -> ast.expr:
        is_read = isinstance(node.ctx, ast.Load)
        fills_cache = not is_read and ast.unparse(node) in self._cache_slots
        self.generic_visit(node)
        if is_read:
            return _placed(_helper("usable", node), node)
        if fills_cache:  # it holds for all samples, whichever branch gets there first
            return node
        if isinstance(node, ast.Attribute):
            owner = _helper("changing_attribute", node.value, ast.Constant(self._mangled(node.attr)))
        else:
            owner = _helper("changing_items", node.value)
        node.value = _placed(owner, node)
        return node

    visit_Attribute = visit_Subscript = _access

    def visit_Call(self, node: ast.Call) -> ast.expr:
        bare = node.func.id if isinstance(node.func, ast.Name) and not node.args else ""
        if bare == "locals":
            return _placed(_helper("own_locals", node), node)
        if bare == "super" and self._receiver:  # it may end up in a lambda
            node.args = [_placed(_name(name), node) for name in ("__class__", self._receiver)]
        self.generic_visit(node)
        node.func = _placed(_helper("converted", node.func), node.func)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _placed(_helper("negate", node.operand), node) if isinstance(node.op, ast.Not) else node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        if _has(ast.NamedExpr, *node.values[1:]):  # a lambda would keep the name to itself
            return node
        *firsts, result = node.values
        for left in reversed(firsts):
            result = _helper("logical", ast.Constant(type(node.op).__name__.lower()), left, _lazy(result))
        return _placed(result, node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        if _has(ast.NamedExpr, node.body, node.orelse):
            return node
        return _placed(_helper("pick", node.test, _lazy(node.body), _lazy(node.orelse)), node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        *middles, _ = node.comparators
        if not middles or not all(map(_is_plain, middles)):
            return self.generic_visit(node)
        steps = zip([node.left, *map(deepcopy, middles)], node.ops, node.comparators, strict=True)
        pairs: list[ast.expr] = [ast.Compare(left, [relation], [right]) for left, relation, right in steps]
        return self.visit(_placed(ast.BoolOp(ast.And(), pairs), node))
