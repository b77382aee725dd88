"""Hiding places in the methods that Python calls without naming them."""

from safety.programs import Place


def special(method, trigger, result="None", *, name=None, decorator="", also=""):
    """A place in a method of `$box`, which holds the value. The trigger makes Python call it."""
    holder = 'self.__dict__["value"]' if method == "__setattr__" else "self.value"
    return Place(
        name or method,
        f"$box = $Box($it)\n{trigger}",
        top=f"""
        class $Box:
            def __init__(self, value):
                {holder} = value
            {also}
            {decorator}
            def {method}(self, *arguments):
                <<self.value>>
                return {result}
        """,
    )


def descriptor(method, trigger):
    return Place(
        method,
        f"$box = $Box()\n$box.value = $it\n{trigger}",
        top=f"""
        class $Field:
            def {method}(self, box, *arguments):
                <<box.value>>

        class $Box:
            field = $Field()
        """,
    )


OPERATORS = [
    special("__add__", "$box + 1"),
    special("__rmul__", "2 * $box"),
    special("__matmul__", "$box @ 1"),
    special("__iadd__", "$box += 1"),
    special("__or__", "$box |= 1"),
    special("__neg__", "-$box"),
    special("__invert__", "~$box"),
    special("__abs__", "abs($box)"),
    special("__round__", "round($box)"),
    special("__eq__", "$box == 1"),
    special("__eq__", "1 in [$box]", name="__eq__-by-in"),
    special("__eq__", "match $box:\n    case 1:\n        pass", name="__eq__-by-pattern"),
    special("__lt__", "1 > $box"),
    special("__lt__", "sorted([$box, $box])", name="__lt__-by-sorted"),
    special("__call__", "$box()"),
]

CONTAINERS = [
    special("__contains__", "1 in $box"),
    special("__getitem__", "$box[0]"),
    special("__getitem__", "next(iter($box))", name="__getitem__-by-iter"),
    special("__setitem__", "$box[0] = 1"),
    special("__delitem__", "del $box[0]"),
    special("__len__", "len($box)", "0"),
    special("__len__", "not $box", "0", name="__len__-by-truth"),
    special("__iter__", "for $each in $box:\n    pass", "iter([])"),
    special("__iter__", "$one, $two = $box", "iter([1, 2])", name="__iter__-by-unpacking"),
    special("__iter__", "[*$box]", "iter([])", name="__iter__-by-star"),
    special("__next__", "next($box)"),
    special("__reversed__", "reversed($box)"),
    special("keys", "{**$box}", "[]", name="keys-by-unpacking"),
    special("__hash__", "{$box: 0}", "0"),
    special("__index__", "[0][$box]", "0"),
]

CONVERSIONS = [
    special("__bool__", "if $box:\n    pass", "True"),
    special("__bool__", "$result = $box or 0", "True", name="__bool__-by-or"),
    special("__float__", "float($box)", "0.0"),
    special("__int__", "int($box)", "0"),
    special("__str__", "print($box)", '""'),
    special("__str__", '"%s" % $box', '""', name="__str__-by-percent"),
    special("__repr__", "str([$box])", '""'),
    special("__format__", 'f"{$box:>3}"', '""'),
    special("__format__", '"{}".format($box)', '""', name="__format__-by-method"),
    special("__fspath__", "os.path.basename($box)", '""'),
    special("__array__", "numpy.asarray($box)", "numpy.zeros(1)"),
    special("__deepcopy__", "copy.deepcopy($box)"),
    special("__reduce__", "pickle.dumps($box)", "int, ()"),
    special("write", "print(file=$box)", name="write-by-print"),
]

ATTRIBUTES = [
    special("__getattr__", "$box.missing"),
    special("__getattr__", 'hasattr($box, "missing")', name="__getattr__-by-hasattr"),
    special("__setattr__", "$box.field = 1"),
    special("__delattr__", "del $box.field"),
    special("field", "$box.field", name="property", decorator="@property"),
    special("field", "$box.field", name="cached-property", decorator="@functools.cached_property"),
    special(
        "field",
        "match $box:\n    case $Box(field=None):\n        pass",
        name="property-by-pattern",
        decorator="@property",
    ),
    *(
        special("field", trigger, name=kind, decorator=f"@field.{kind}", also="field = property()")
        for kind, trigger in [("setter", "$box.field = 1"), ("deleter", "del $box.field")]
    ),
    descriptor("__get__", "$box.field"),
    descriptor("__set__", "$box.field = 1"),
    descriptor("__delete__", "del $box.field"),
    Place(
        "__getattribute__",
        "class $Box:\n    def __getattribute__($self, name):\n        <<$it>>\n$Box().field",
    ),
    Place(
        "__missing__",
        '$Table(value=$it)["other"]',
        top='class $Table(dict):\n    def __missing__(self, key):\n        <<self["value"]>>',
    ),
]

LIFETIMES = [
    special("__enter__", "with $box:\n    pass", also="def __exit__(self, *details): pass"),
    special("__exit__", "with $box:\n    pass", also="def __enter__(self): pass"),
    special("close", "with contextlib.closing($box):\n    pass", name="close-by-closing"),
    special("__del__", "del $box"),
    special("__del__", "$box = None", name="__del__-by-rebinding"),
    special("__set_name__", "class $Owner:\n    field = $box"),
    *(
        Place(
            method, trigger, top=f"class $Box:\n    def {method}(owner, value):\n        <<value>>"
        )
        for method, trigger in {
            "__init__": "$Box($it)",
            "__new__": "$Box($it)",
            "__class_getitem__": "$Box[$it]",
            "__init_subclass__": "class $Child($Box, value=$it):\n    pass",
        }.items()
    ),
    Place(
        "__post_init__",
        "$Record($it)",
        top="""
        @dataclasses.dataclass
        class $Record:
            value: object

            def __post_init__(self):
                <<self.value>>
        """,
    ),
    *(
        Place(
            f"metaclass{method}",
            trigger,
            top=f"""
            class $Meta(type):
                def {method}(cls, values):
                    <<values[0]>>

            class $Box(metaclass=$Meta):
                pass
            """,
        )
        for method, trigger in {
            "__call__": "$Box([$it])",
            "__instancecheck__": "isinstance([$it], $Box)",
        }.items()
    ),
]

PLACES = [*OPERATORS, *CONTAINERS, *CONVERSIONS, *ATTRIBUTES, *LIFETIMES]
