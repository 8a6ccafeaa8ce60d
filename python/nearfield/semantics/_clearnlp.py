"""Turns the trees of spaCy's English pipelines, in ClearNLP's style, into Universal Dependencies 2.

There prepositions and copulas are heads; here content words are. Each rule looks at one word, and
is applied to the whole sentence before the next. Until the last, most labels are still ClearNLP's.
"""

from nearfield.semantics._tree import Node

_SUBJECTS = ("nsubj", "nsubjpass", "csubj", "csubjpass")
_PREPOSITIONS = ("prep", "agent", "dative")
_NOMINALS = {"NOUN", "PROPN", "PRON", "NUM", "SYM", "DET", "X"}
_FINITE_TAGS = {"VBD", "VBP", "VBZ", "MD"}
_WH_TAGS = {"WDT", "WP", "WP$", "WRB"}
_REPORTING_VERBS = {
    *("add", "admit", "announce", "argue", "ask", "believe", "claim", "conclude", "explain"),
    *("guess", "hope", "insist", "note", "reply", "report", "say", "state", "suggest", "suppose"),
    *("tell", "think", "warn", "wonder", "write"),
}
_ASKING_VERBS = {"ask", "explain", "know", "see", "tell", "understand", "wonder"}
_RENAMED = {
    "acomp": "xcomp",
    "attr": "xcomp",
    "auxpass": "aux:pass",
    "csubjpass": "csubj:pass",
    "dative": "iobj",
    "dobj": "obj",
    "intj": "discourse",
    "meta": "dep",
    "neg": "advmod",
    "nsubjpass": "nsubj:pass",
    "oprd": "xcomp",
    "pcomp": "ccomp",
    "pobj": "obl",
    "poss": "nmod:poss",
    "preconj": "cc:preconj",
    "predet": "det:predet",
    "prt": "compound:prt",
    "quantmod": "advmod",
    "relcl": "acl:relcl",
}
# With these verbs, a single object is the person addressed.
_ADDRESSING_VERBS = {"advise", "ask", "convince", "email", "inform", "remind", "tell", "warn"}
_CONTRACTED_LEMMAS = {
    **dict.fromkeys(("'m", "m", "'re", "re", "r", "'s", "s", "ai"), "be"),
    **dict.fromkeys(("'ve", "ve"), "have"),
    **dict.fromkeys(("'ll", "ll", "wo"), "will"),
    **dict.fromkeys(("'d", "d"), "would"),
    "ca": "can",
}


def to_universal(sentence: list[Node]) -> None:
    for rule in (
        _mend_word,
        _gather_conjuncts,
        _split_run_on,
        _raise_to_object,
        _find_addressee,
        _lift_free_relative,
        _lift_name,
        _lift_day,
        _lift_currency,
        _join_stranded,
        _lower_preposition,
        _find_expletive,
        _lower_copula,
        _rename,
    ):
        for node in sentence:
            rule(node)


def _is_clause(node: Node) -> bool:
    return node.upos in ("VERB", "AUX") or node.child("cop", *_SUBJECTS) is not None


def _is_finite(node: Node) -> bool:
    return any(one.xpos in _FINITE_TAGS for one in (node, *node.children("aux", "auxpass")))


def _mend_word(node: Node) -> None:
    form = node.form.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    if node.upos in ("AUX", "VERB"):
        node.lemma = _CONTRACTED_LEMMAS.get(form, node.lemma.lower())
    elif form in ("n't", "nt"):
        node.lemma = "not"
    if node.lemma == "be" and node.upos == "VERB":
        node.upos = "AUX"
    if node.relation == "aux" and node.xpos == "TO":
        node.relation = "mark"
    elif node.relation in ("aux", "auxpass"):
        node.upos = "AUX"
    elif node.upos == "AUX" and node.lemma != "be" and node.xpos != "MD":
        node.upos = "VERB"
    elif node.xpos == "WRB":
        node.upos = "ADV"


def _gather_conjuncts(node: Node) -> None:
    """A chain of conjuncts hangs from the first, and a conjunction from the one after it."""
    before = node.head
    if node.relation != "conj" or not before:
        return
    for conjunction in before.children("cc"):
        if before.place < conjunction.place < node.place:
            conjunction.attach(node)
    if before.relation == "conj" and not before.child(*_SUBJECTS):  # Others may share its subject.
        node.attach(before.head)


def _split_run_on(node: Node) -> None:
    """In "It rained, we left" the first clause is the head, and no complement of the second."""
    clauses = [one for one in node.children("ccomp") if one.place < node.place]
    if clauses and node.lemma not in _REPORTING_VERBS:
        first, *others = clauses
        first.attach(node.head, node.relation)
        for other in (*others, node):
            other.attach(first, "parataxis")


def _raise_to_object(node: Node) -> None:
    """In "want her to go" and "make it red" the subject of the complement is an object."""
    subject, verb = node.child("nsubj", "nsubjpass"), node.head
    if node.relation != "ccomp" or not subject or not verb or _is_finite(node):
        return
    has_marker = any(mark.xpos != "TO" for mark in node.children("mark"))
    if verb.upos == "VERB" and verb.place < subject.place and not has_marker:
        subject.attach(verb, "dobj")
        node.relation = "xcomp"


def _find_addressee(node: Node) -> None:
    addressee = node.child("dobj")
    if node.lemma not in _ADDRESSING_VERBS or not addressee or node.child("dative"):
        return
    if addressee.xpos in ("PRP", "NNP") or node.child("ccomp", "xcomp"):
        addressee.relation = "iobj"


def _lift_free_relative(node: Node) -> None:
    """In "take what you need" the object is "what", and the rest its relative clause."""
    labels = {"ccomp": "dobj", "pcomp": "pobj", "csubj": "nsubj"}
    first = node.child()
    if node.relation not in labels or not node.head or not first or not _is_finite(node):
        return
    if first.lemma in ("what", "whatever", "whoever") and node.head.lemma not in _ASKING_VERBS:
        first.attach(node.head, labels[node.relation])
        node.attach(first, "relcl")


def _lift_name(node: Node) -> None:
    """The head of a person's name is its first word."""
    parts = [one for one in node.children("compound") if one.entity == "PERSON"]
    if parts and node.entity == "PERSON":
        node.yield_to(parts[0], "flat")
        for part in parts[1:]:
            part.relation = "flat"


def _lift_day(node: Node) -> None:
    """The head of "May 2" is the day."""
    day = node.child("nummod")
    if day and node.entity == "DATE" and node.xpos == "NNP" and len(day.form) <= 2:
        node.yield_to(day, "nmod:unmarked")


def _lift_currency(node: Node) -> None:
    signs = [one for one in node.children("nmod", "quantmod") if one.xpos == "$"]
    if signs and node.upos == "NUM":
        node.yield_to(signs[0], "nummod")


def _join_stranded(node: Node) -> None:
    """In "What did you sit on?" the parser may make the preposition's object the verb's."""
    fronted = node.child("pobj")
    stranded = [one for one in node.children("prep", "agent", "prt") if not one.children()]
    if fronted and stranded and fronted.place < node.place:
        fronted.attach(stranded[-1])
        if stranded[-1].relation == "prt":
            stranded[-1].relation = "prep"


def _lower_preposition(node: Node) -> None:
    """Replaces a preposition by its object, which takes its label, or "prepcl" for a clause."""
    if node.relation not in _PREPOSITIONS and node.upos not in ("ADP", "SCONJ"):
        return
    inner = node.child("prep", "pcomp")
    if inner and inner.upos in ("ADP", "SCONJ") and node.child("pobj") and not inner.children():
        inner.relation = "fixed"  # "because of"
    heir = node.child("pobj") or node.child("pcomp")
    if not heir and node.relation in _PREPOSITIONS and node.upos == "ADP":
        heir = node.child("prep", "amod", "advmod")  # "out of town", "at least"
        if heir and heir.place < node.place:
            return
    if not heir:
        return
    if node.relation == "dative":
        node.relation = "prep"
    is_clause = heir.relation == "pcomp" and _is_clause(heir)
    if is_clause and node.relation in _PREPOSITIONS:
        node.relation = "prepcl"
    fixed = node.children("fixed")
    node.yield_to(heir, "mark" if is_clause else "case")
    for word in fixed:
        word.attach(node)
    if node.upos != "VERB":
        node.upos = "SCONJ" if is_clause else "ADP"


def _find_expletive(node: Node) -> None:
    """In "there is a way" and "it is hard to say" the subject comes last."""
    if node.child("expl"):
        if node.lemma == "be":
            node.upos = "VERB"
        if pivot := node.child("attr", "dobj"):
            pivot.relation = "nsubj"
        return
    subject, predicate = node.child("nsubj"), node.child("acomp")
    if node.lemma == "be" and subject and subject.form.lower() == "it" and predicate:
        clause = node.child("xcomp", "ccomp") or predicate.child("xcomp", "ccomp")
        if clause and clause.place > node.place:
            subject.relation = "expl"
            clause.attach(node, "csubj")


def _lower_copula(node: Node) -> None:
    if node.lemma != "be" or node.upos != "AUX" or node.relation in ("aux", "auxpass", "cop"):
        return
    predicate = _predicate_of(node)
    if not predicate:
        return
    if predicate.relation in ("ccomp", "xcomp"):  # "The plan is to leave."
        for subject in node.children("nsubj", "csubj"):
            subject.relation += ":outer"
    for other in node.children("attr"):  # "What is the plan?" may have two.
        if other is not predicate and not node.child(*_SUBJECTS):
            other.relation = "nsubj"
    if predicate.upos in _NOMINALS:
        for modifier in node.children("prep", "prepcl", "npadvmod"):  # These modify the clause.
            if modifier is not predicate:
                modifier.relation = _modifier_label(modifier, of_noun=False)
    node.yield_to(predicate, "cop")


def _predicate_of(copula: Node) -> Node | None:
    if predicate := copula.child("acomp", "attr", "oprd", "dobj"):
        return predicate
    for adverb in copula.children("advmod"):
        if adverb.lemma in ("here", "there", "where"):
            return adverb
    for relations in (("prep", "prepcl"), ("ccomp", "xcomp"), ("advmod", "npadvmod", "prt")):
        for one in copula.children(*relations):
            if one.place > copula.place or one.xpos in _WH_TAGS:
                return one
    return None


def _modifier_label(node: Node, *, of_noun: bool) -> str:
    if node.relation == "prepcl":
        return "acl" if of_noun else "advcl"
    if node.relation == "agent" and not of_noun:
        return "obl:agent"
    return ("nmod" if of_noun else "obl") + ":unmarked" * (node.relation == "npadvmod")


def _rename(node: Node) -> None:
    if node.head and node.relation in ("prep", "prepcl", "agent", "npadvmod"):
        node.relation = _modifier_label(node, of_noun=node.head.upos in _NOMINALS)
    elif node.relation == "dative" and node.upos == "ADP":
        node.relation = "obl"
    elif node.relation == "nmod":  # A modifier before its noun, with no preposition.
        node.relation = "compound"
    else:
        node.relation = _RENAMED.get(node.relation, node.relation)
