"""Puts a graph's nodes into stages, and gives each its seed."""

import hashlib
from collections import Counter, defaultdict, deque
from dataclasses import dataclass

from feedline._core.errors import OperatorValueError
from feedline._core.shared import Shared
from feedline._graph.nodes import Edge, Graph, Node, check_visible
from feedline._plan.rewrites import share_equal_nodes
from feedline._schema.operator import Kind

_LONGEST_FUSION = 24  # operators; planning a tape recurses through them, and each takes scratch memory


@dataclass(frozen=True)
class Stage:
    """One node that works on batches, or a chain of nodes that is run on one sample after another."""

    nodes: tuple[Node, ...]
    reads: tuple[Edge, ...]  # from earlier stages
    stores: tuple[Edge, ...]  # those of them that must be in memory first
    keeps: tuple[Edge, ...]  # for later stages
    frees: tuple[Edge, ...]


@dataclass(frozen=True)
class Plan:
    graph: Graph
    stages: tuple[Stage, ...]
    readers: tuple[Node, ...]
    feeds: tuple[Node, ...]
    outputs: tuple[Edge, ...]
    seeds: dict[Node, int]
    reader_of: dict[Node, Node]  # the reader, if any, at the end of a node's first inputs
    mixes_samples: bool

    @property
    def computed(self) -> list[Node]:
        """All nodes but the feeds, in the order in which they run."""
        return [node for stage in self.stages for node in stage.nodes]

    @property
    def is_serial(self) -> bool:
        return any(node.is_serial for node in self.graph.nodes())

    def prepare(self, shared: Shared) -> None:
        for node in self.graph.nodes():
            if node.operator.prepare:
                node.operator.prepare(shared, node.arguments)


def derive_seed(*parts: object) -> int:
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


def node_seeds(nodes: list[Node], pipeline_seed: int) -> dict[Node, int]:
    streams: dict[int, int] = {}
    seeds = {}
    for node in (node for node in nodes if node.operator.is_random):
        number = streams.setdefault((node.draws_like or node).serial, len(streams))
        seeds[node] = derive_seed(pipeline_seed, number) if node.seed is None else derive_seed(node.seed)
    return seeds


def _groups(nodes: list[Node]) -> list[list[Node]]:
    """Nodes on batches go as early as they can, which makes the chains on samples as long as they can be."""
    waits, users = {}, defaultdict(list)
    ready: dict[bool, deque[Node]] = {False: deque(), True: deque()}
    for node in nodes:
        waits[node] = len(node.needs)
        for needed in node.needs:
            users[needed].append(node)
        if not node.needs:
            ready[False].append(node)

    def finish(node: Node) -> Node:
        for user in users[node]:
            waits[user] -= 1
            if not waits[user]:
                ready[user.operator.kind is Kind.SAMPLES].append(user)
        return node

    groups = []
    while ready[False] or ready[True]:
        while ready[False]:
            groups.append([finish(ready[False].popleft())])
        chain: list[Node] = []
        elsewhere = []
        while ready[True]:
            node = ready[True].popleft()
            if chain and node.branch != chain[0].branch:
                elsewhere.append(node)
            else:
                chain.append(finish(node))
        groups.append(chain)
        ready[True].extend(elsewhere)
    return [group for group in groups if group and group[0].operator.kind is not Kind.FEED]


def _fusion_ends(nodes: list[Node]) -> set[Node]:
    """Nodes whose results are stored so that no chain of deferred batches grows too long."""
    lengths: dict[Node, int] = {}
    for node in nodes:
        lengths[node] = (1 + max((lengths[edge.node] for edge in node.inputs), default=0)) % _LONGEST_FUSION
    return {node for node, length in lengths.items() if not length}


def _stages(nodes: list[Node], outputs: tuple[Edge, ...]) -> tuple[Stage, ...]:
    uses = Counter(set(outputs))
    for node in nodes:
        uses.update(edge for index, edge in enumerate(node.inputs) if node.operator.input(index).uses_data)
        uses.update(node.argument_inputs.values())
    stages, needed_later, ends = [], set(outputs), _fusion_ends(nodes)
    for group in reversed(_groups(nodes)):
        members = set(group)
        stores: list[Edge] = []
        for node in group:
            stores += node.argument_inputs.values()
            for index, edge in enumerate(node.inputs):
                wanted = node.operator.input(index)
                is_shared = wanted.uses_data and (uses[edge] > 1 or edge.node in ends)
                if wanted.needs_storing or is_shared or edge.node.branch != node.wants_in(index):
                    stores.append(edge)
        reads = tuple(
            dict.fromkeys(edge for node in group for edge in node.edges if edge.node not in members)
        )
        made = [edge for node in group for edge in node.outputs]
        keeps = tuple(edge for edge in made if edge in needed_later)
        frees = tuple(edge for edge in reads if edge not in needed_later)
        stores = [edge for edge in dict.fromkeys(stores) if edge.node not in members]
        stages.append(Stage(tuple(group), reads, tuple(stores), keeps, frees))
        needed_later.update(reads)
    return tuple(reversed(stages))


def make_plan(graph: Graph, seed: int) -> Plan:
    graph = share_equal_nodes(graph)
    nodes, outputs = graph.nodes(), tuple(graph.output_edges)
    named: dict[str, Node] = {}
    reader_of: dict[Node, Node] = {}
    for edge in outputs:
        check_visible(edge.node, None)
    for node in nodes:
        for index, edge in enumerate(node.edges):
            check_visible(edge.node, node.wants_in(index))
        if node.name and (other := named.setdefault(node.name, node)) is not node:
            raise OperatorValueError(
                f"two operators are named {node.name!r}, at {other.origin} and {node.origin}; rename one"
            )
        if node.operator.kind is Kind.READER:
            reader_of[node] = node
        elif node.inputs and node.inputs[0].node in reader_of:
            reader_of[node] = reader_of[node.inputs[0].node]
    return Plan(
        graph,
        _stages(nodes, outputs),
        readers=tuple(node for node in nodes if node.operator.kind is Kind.READER),
        feeds=tuple(node for node in nodes if node.operator.kind is Kind.FEED),
        outputs=outputs,
        seeds=node_seeds(nodes, seed),
        reader_of=reader_of,
        mixes_samples=any(node.mixes_samples for node in nodes),
    )
