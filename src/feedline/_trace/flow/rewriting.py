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


def _targets(statement: ast.If) -> list[ast.Name | ast.Attribute | ast.Subscript]:
    targets: list[ast.Name | ast.Attribute | ast.Subscript] = []
    for node in _walk([statement]):
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            targets.append(node)
        elif isinstance(node, _BINDERS) and node.name:
            targets.append(_name(node.name))
    return targets


class Rewriter(ast.NodeTransformer):
    """`class_name` is that of the enclosing class, and `receiver` the parameter that a bare `super()` means."""

    def __init__(self, body: list[ast.stmt], class_name: str, receiver: str | None) -> None:
        self._body, self._prefix, self._receiver = body, class_name.lstrip("_"), receiver
        statements = [node for node in _walk(body) if isinstance(node, ast.If)]
        self._merged = {
            each.id for node in statements for each in _targets(node) if isinstance(each, ast.Name)
        }
        self._outer = {
            name for node in _walk(body) if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names
        }
        self._count = 0
        self._in_loop: list[str] = []  # the conditionals between here and the innermost loop

    def rewritten(self) -> ast.stmt:
        frame = ast.withitem(_helper("Frame"), ast.Name(_FRAME, ast.Store()))
        last = _placed(_leave(None), self._body[-1])
        return _placed(ast.With([frame], [*self._block(self._body), last]), self._body[0])

    def _block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        visited = [self.visit(statement) for statement in statements]
        return [each for result in visited for each in (result if isinstance(result, list) else [result])]

    def _untouched(self, node: T) -> T:
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = visit_ClassDef = _untouched

    def _places(self, statement: ast.If) -> list[ast.expr]:
        places = {}
        for target in _targets(statement):
            if isinstance(target, ast.Name):
                is_local = ast.Constant(target.id not in self._outer)
                place = _helper("Variable", _lazy(_name(target.id)), is_local)
            elif not _is_plain(target.value):
                continue
            elif isinstance(target, ast.Attribute):
                place = _helper(
                    "Attribute", _lazy(deepcopy(target.value)), ast.Constant(self._mangled(target.attr))
                )
            else:
                place = _helper("Items", _lazy(deepcopy(target.value)))
            places[ast.dump(place)] = place
        return list(places.values())

    def _mangled(self, name: str) -> str:
        is_private = self._prefix and name.startswith("__") and not name.endswith("__")
        return f"_{self._prefix}{name}" if is_private else name

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        self._count += 1
        name, places = f"<if {self._count}>", ast.Tuple(self._places(node), ast.Load())
        start = ast.Assign(
            [ast.Name(name, ast.Store())], _helper("Conditional", _name(_FRAME), _lazy(places))
        )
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
            runs = ast.BoolOp(ast.And(), [_member(name, "is_open"), _method(name, "case", self.visit(test))])
            block = ast.With([ast.withitem(_name(name))], [ast.If(runs, self._block(body), [])])
            statements.append(_placed(block, test))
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
        if isinstance(node.target, ast.Name) and node.target.id in self._merged:
            name = node.target.id
            own = _method(_FRAME, "unshared", _helper("usable", _name(name)))
            return [_placed(ast.Assign([ast.Name(name, ast.Store())], own), node), self.generic_visit(node)]
        return [self.generic_visit(node)]

    def visit_Name(self, node: ast.Name) -> ast.expr:
        is_checked = isinstance(node.ctx, ast.Load) and node.id in self._merged
        return _placed(_helper("usable", node), node) if is_checked else node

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
