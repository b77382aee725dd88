"""Each function is a program with one fault."""

import torch
from parts import Agent, Leaky, batches, trained, update
from torch import nn


def after_long_preparation():
    count = 0
    for number in range(150_000):
        count += number
    rnn = nn.GRU(3, 3)
    state = None
    for x in batches():
        out, state = rnn(x, state)
        out.sum().backward()


def final_state():
    rnn, sgd = trained(nn.LSTM(3, 3))
    state = None
    for x in batches():
        out, state = rnn(x, state)
        update(sgd, out)


def hidden_by_retain():
    net, sgd = trained(nn.Linear(3, 1))
    mean = 0
    for x in batches():
        out = net(x)
        mean = 0.9 * mean + 0.1 * out
        update(sgd, out - mean, retain=True)


def layer_in_sequential():
    net, sgd = trained(nn.Sequential(nn.Linear(3, 3), Leaky()))
    for x in batches():
        outputs = [net(frame) for frame in x]
        update(sgd, torch.stack(outputs))


def no_loop():
    Agent().learn(torch.randn(4, 3))


def dict_of_states():
    rnn, sgd = trained(nn.GRU(3, 3))
    cache = {}
    for x in batches():
        fresh = {}
        out, fresh["top"] = rnn(x, cache.get("top"))
        cache.update(fresh)
        update(sgd, out)


def replay():
    actor, (critic, sgd) = nn.Linear(3, 3), trained(nn.Linear(3, 1))
    memory = []
    for x in batches(60):
        action = actor(x).tanh()
        memory.append(action)
        if len(memory) > 50:
            loss = critic(torch.cat(memory[:20]))
            update(sgd, loss)


def made_once():
    teacher, (net, sgd) = nn.Linear(3, 1), trained(nn.Linear(3, 1))
    targets = teacher(torch.randn(4, 3))
    for x in batches():
        update(sgd, (net(x) - targets) ** 2)


def made_on_first_use():
    net, sgd = trained(nn.Linear(3, 1))
    scale = None
    for x in batches():
        if scale is None:
            scale = torch.ones(1, requires_grad=True).exp()
        update(sgd, net(x) * scale)


def fakes_retained():
    maker, maker_sgd = trained(nn.Linear(3, 3))
    critic, critic_sgd = trained(nn.Linear(3, 1))
    for x in batches():
        fake = maker(x)
        update(critic_sgd, critic(fake), retain=True)
        update(maker_sgd, -critic(fake))


def growing():
    net, sgd = trained(nn.Linear(3, 1))
    total, history = 0, {"loss": [], "size": []}
    for x in batches():
        loss = net(x).mean()
        update(sgd, loss)
        total += loss
        mean = total / len(x)
        history["loss"].append(loss)
        history["size"].append(len(x))
    return mean


def validation():
    net, score = nn.Linear(3, 1), 0
    for x in batches():
        score = score + net(x).mean()


def needless_flag():
    net, sgd = trained(nn.Linear(3, 1))
    for x in batches():
        update(sgd, net(x), retain=True)


def loaded():
    torch.save(torch.randn(4, 3, requires_grad=True), "x.pt")
    net, sgd = trained(nn.Linear(3, 1))
    update(sgd, net(torch.load("x.pt")))


def late_clip():
    net, sgd = trained(nn.Linear(3, 1))
    for x in batches():
        update(sgd, net(x))
        nn.utils.clip_grad_norm_(net.parameters(), 0.1)


def early_clip():
    net, sgd = trained(nn.Linear(3, 1))
    for x in batches():
        sgd.zero_grad()
        nn.utils.clip_grad_norm_(net.parameters(), 0.1)
        update(sgd, net(x))
