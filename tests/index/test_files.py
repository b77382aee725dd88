"""What the index of one file finds without running it."""

import ast

import pytest
from support.snippets import function, indexed

from autodetach.index.files import file_index, is_consumed


def index_of(source):
    return file_index(indexed(source)[1])


def lines(mentions):
    return [mention.node.lineno for mention in mentions]


@pytest.mark.parametrize(
    ("source", "kinds"),
    [
        ("loss.backward()", ["backward"]),
        ("self.manual_backward(loss)", ["backward"]),
        ("torch.autograd.grad(y, x)", ["autograd.grad"]),
        ("from torch.autograd import grad as slope\nslope(y, x)", ["autograd.grad"]),
        ("from jax import grad\ngrad(f)", []),
        ("nn.utils.clip_grad_norm_(p, 1); optimizer.step()", ["clip", "step"]),
        ("sgd.zero_grad()\nsgd.step()", ["step"]),
        ("scaler.step(optimizer)", ["step"]),
        ("env.step(action)\nscheduler.step()", []),
        ("hook = lambda: loss.backward()", ["backward"]),
        ("try:\n    pass\nexcept E:\n    assert loss.backward() is None", ["backward"]),
        ("# loss.backward()\nprint('loss.backward()')", []),
    ],
)
def test_training_sites(source, kinds):
    assert [site.kind for site in index_of(source).sites] == kinds


def test_a_name_is_mentioned_as_a_variable_an_attribute_or_a_string():
    index = index_of("""
        state = 1
        model.state
        getattr(model, "state")
        statement = old_state  # state
    """)
    assert lines(index.mentions("state")) == [1, 2, 3]


def test_a_mention_knows_the_calls_and_lambdas_around_it():
    [mention] = index_of("later(lambda: show(loss))").mentions("loss")
    assert [type(node) for node in mention.within] == [ast.Call, ast.Lambda, ast.Call]


def test_a_variable_is_read_wherever_no_other_hides_it():
    index = index_of("""
        total = 0
        total += 1
        def reads(): return total
        def parameter(total): return total
        def local():
            total = 2
            return total
        def shared():
            global total
            total = total * 2
        hidden = lambda total: total
    """)
    assert lines(index.reads_of_variable(index.file.tree, "total")) == [2, 3, 10]


def test_an_attribute_is_read_on_any_object_but_another_class_itself():
    index = index_of("""
        class Net:
            def forward(self): return self.h
            def renew(self):
                self.h = zeros()
                return self.h
        class Other:
            def forward(self): return self.h
        print(net.h)
        getattr(net, "h")
    """)
    assert lines(index.reads_of_attribute("h", [function(index.file, "Net")])) == [2, 8, 9]


def test_calls_of_a_function_leave_out_its_own_and_those_of_methods():
    index = index_of("""
        def train(n): return train(n - 1)
        train(3)
        model.train()
        schedule(train)
    """)
    train = function(index.file, "train")
    assert lines(index.calls_of("train", train, method=False)) == [2, 4]
    assert lines(index.calls_of("train", train, method=True)) == [3]


@pytest.mark.parametrize(
    ("source", "lazy"),
    [
        ("def f(): yield 1", True),
        ("async def f(): pass", True),
        ("def f():\n    def inner(): yield 1", False),
        ("def f(): return 'yield'", False),
    ],
)
def test_generators_and_coroutines_are_lazy(source, lazy):
    index = index_of(source)
    assert index.is_lazy(function(index.file, "f")) is lazy


@pytest.mark.parametrize(
    ("source", "consumed"),
    [
        ("total = sum(losses())", True),
        ("first, second = losses()", True),
        ("print(*losses())", True),
        ("await losses()", True),
        ("later = losses()", False),
        ("first = next(losses())", False),
        ("pairs = list(zip(losses(), names))", False),
    ],
)
def test_whether_a_statement_takes_all_of_a_generator(source, consumed):
    [statement] = ast.parse(source).body
    calls = [node for node in ast.walk(statement) if type(node) is ast.Call]
    [lazy] = [call for call in calls if ast.unparse(call) == "losses()"]
    assert is_consumed(statement, lazy) is consumed


@pytest.mark.parametrize(
    ("rest", "once"),
    [("print(FLAG)", True), ("FLAG = False", False), ("for FLAG in flags: pass", False)],
)
def test_whether_a_variable_is_set_once(rest, once):
    index = index_of(f"FLAG = True\n{rest}")
    statement = index.file.tree.body[0]
    assert index.is_set_once(statement.targets[0], statement) is once
