"""A dependency tree that can be rearranged."""

from dataclasses import dataclass, field


@dataclass(eq=False, repr=False, slots=True)
class Node:
    place: int
    form: str
    lemma: str
    upos: str
    xpos: str
    feats: str
    relation: str
    entity: str
    head: "Node | None" = None
    _children: "list[Node]" = field(default_factory=list)

    def root(self) -> "Node":
        node = self
        while node.head:
            node = node.head
        return node

    def children(self, *relations: str) -> "list[Node]":
        """The children with one of the relations, or all of them, in sentence order."""
        found = [one for one in self._children if not relations or one.relation in relations]
        return sorted(found, key=lambda one: one.place)

    def child(self, *relations: str) -> "Node | None":
        return next(iter(self.children(*relations)), None)

    def attach(self, head: "Node | None", relation: str | None = None) -> None:
        if self.head:
            self.head._children.remove(self)
        if head:
            head._children.append(self)
        self.head, self.relation = head, relation or self.relation

    def yield_to(self, heir: "Node", relation: str) -> None:
        """Promotes the descendant `heir` to this node's place, and makes this its `relation`."""
        heir.attach(self.head, self.relation)
        for child in self.children():
            child.attach(heir)
        self.attach(heir, relation)
