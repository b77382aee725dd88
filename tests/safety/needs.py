"""Correct programs in which a graph, a total, a state or a gradient is needed later."""

from safety.programs import Need

STRIP_FLAG = {"retain_graph=True": ""}
CLIP = "nn.utils.clip_grad_norm_(model.parameters(), 0.01)"

GRAPHS = [
    Need(
        "second-loss",
        """
        model = nn.Linear(3, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for inputs, wanted in batches:
            optimizer.zero_grad()
            outputs = model(inputs)
            penalty = outputs.pow(2).mean()
            F.mse_loss(outputs, wanted).backward(retain_graph=True)
            <<penalty>>
            optimizer.step()
        """,
        use="$it.backward()",
        wrong=STRIP_FLAG,
    ),
    Need(
        "gradient-probe",
        """
        def train():
            model = nn.Linear(3, 1)
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
            for inputs, wanted in batches:
                optimizer.zero_grad()
                loss = F.mse_loss(model(inputs), wanted)
                probe = (loss, model.weight)
                loss.backward(retain_graph=True)
                <<probe>>
                optimizer.step()

        train()
        """,
        use="print(torch.autograd.grad($it[0], $it[1])[0].sum().item())",
        wrong=STRIP_FLAG,
    ),
    Need(
        "backward-after-grad",
        """
        def step(model, optimizer, inputs, wanted):
            optimizer.zero_grad()
            loss = F.mse_loss(model(inputs), wanted)
            (slope,) = torch.autograd.grad(loss, model.weight, retain_graph=True)
            print(slope.norm().item())
            <<loss>>
            optimizer.step()

        model = nn.Linear(3, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for inputs, wanted in batches:
            step(model, optimizer, inputs, wanted)
        """,
        use="$it.backward()",
        wrong=STRIP_FLAG,
    ),
    Need(
        "penalty-on-self",
        """
        class Trainer:
            def __init__(self):
                self.model = nn.Linear(3, 1)
                self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1)

            def fit(self):
                for inputs, wanted in batches:
                    self.optimizer.zero_grad()
                    outputs = self.model(inputs)
                    self.penalty = outputs.pow(2).mean()
                    F.mse_loss(outputs, wanted).backward(retain_graph=True)
                    <<self>>
                    self.optimizer.step()

        Trainer().fit()
        """,
        use="$it.penalty.backward()",
        wrong=STRIP_FLAG,
    ),
    Need(
        "flag-in-helper",
        """
        def learn(model, inputs, wanted):
            outputs = model(inputs)
            F.mse_loss(outputs, wanted).backward(retain_graph=True)
            return {"penalty": outputs.pow(2).mean()}

        def train():
            model = nn.Linear(3, 1)
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
            for inputs, wanted in batches:
                optimizer.zero_grad()
                terms = learn(model, inputs, wanted)
                <<terms>>
                optimizer.step()

        if __name__ == "__main__":
            train()
        """,
        use='$it["penalty"].backward()',
        wrong=STRIP_FLAG,
    ),
]

SUMS = [
    Need(
        "summed-loss",
        """
        model = nn.Linear(3, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        total = 0
        for inputs, wanted in batches:
            loss = F.mse_loss(model(inputs), wanted)
            loss.backward(retain_graph=True)
            total += loss
        <<total>>
        optimizer.step()
        """,
        use="$it.sqrt().backward()",
        wrong={"total += loss": "total += loss.detach()"} | STRIP_FLAG,
    ),
    Need(
        "listed-losses",
        """
        def train():
            model, critic = nn.Linear(3, 1), nn.Linear(3, 1)
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
            losses = []
            for inputs, wanted in batches:
                optimizer.zero_grad()
                F.mse_loss(model(inputs), wanted).backward()
                optimizer.step()
                loss = F.mse_loss(critic(inputs), wanted)
                losses.append(loss)
            <<losses>>
            print(sum(weight.grad.sum().item() for weight in critic.parameters()))

        train()
        """,
        use="sum($it).backward()",
        wrong={"append(loss)": "append(loss.detach())"},
    ),
    Need(
        "validation-sum-on-self",
        """
        class Trainer:
            def __init__(self):
                self.model = nn.Linear(3, 1)
                self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1)

            def validate(self):
                self.model.eval()
                self.total = 0
                for inputs, wanted in batches:
                    loss = F.mse_loss(self.model(inputs), wanted)
                    self.total += loss

            def fit(self):
                for inputs, wanted in batches:
                    self.optimizer.zero_grad()
                    F.mse_loss(self.model(inputs), wanted).backward()
                    self.optimizer.step()
                self.validate()
                <<self>>
                print(self.model.weight.grad.sum().item())

        Trainer().fit()
        """,
        use="$it.total.backward()",
        wrong={"+= loss": "+= loss.detach()"},
    ),
]

TOTAL = """
    model = nn.Linear(3, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    total = 0
    for inputs, wanted in batches:
        optimizer.zero_grad()
        loss = F.mse_loss(model(inputs), wanted)
        loss.backward()
        optimizer.step()
        total += loss
    <<total>>
"""
AS_NUMBER = {"total += loss": "total += loss.item()"}

TOTALS = [
    Need("total-item", TOTAL, use="print($it.item())", wrong=AS_NUMBER),
    Need("total-over-zero", TOTAL, use="print(min(float($it / 0), 9.0))", wrong=AS_NUMBER),
    Need(
        "returned-total-shape",
        """
        def epoch(model, optimizer):
            total = 0.0
            for inputs, wanted in batches:
                optimizer.zero_grad()
                loss = F.mse_loss(model(inputs), wanted)
                loss.backward()
                optimizer.step()
                total += loss
            return total / 4

        def main():
            model = nn.Linear(3, 1)
            mean = epoch(model, torch.optim.SGD(model.parameters(), lr=0.1))
            <<mean>>

        main()
        """,
        use="print(len($it.shape))",
        wrong=AS_NUMBER,
    ),
    Need(
        "history-stacked",
        """
        class Trainer:
            def __init__(self):
                self.model = nn.Linear(3, 1)
                self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1)
                self.history = []

            def fit(self):
                for inputs, wanted in batches:
                    self.optimizer.zero_grad()
                    loss = F.mse_loss(self.model(inputs), wanted)
                    loss.backward()
                    self.optimizer.step()
                    self.history.append(loss)

        trainer = Trainer()
        trainer.fit()
        <<trainer>>
        """,
        use="print(torch.stack($it.history).mean().item())",
        wrong={"append(loss)": "append(loss.item())"},
    ),
]

STATES = [
    Need(
        "state-cut-by-window",
        """
        cell = nn.RNNCell(3, 1)
        optimizer = torch.optim.SGD(cell.parameters(), lr=0.1)
        state = torch.zeros(4, 1)

        def cut():
            global state
            state = state.detach()

        for window in range(2):
            optimizer.zero_grad()
            for inputs, wanted in batches:
                state = cell(inputs, state)
                F.mse_loss(state, wanted).backward(retain_graph=True)
            optimizer.step()
            <<cut>>
        """,
        use="$it()",
        wrong={"retain_graph=True)": ")\n        state = state.detach()"},
    ),
    Need(
        "state-cut-not-reset",
        """
        class Leaky(nn.Module):
            def __init__(self):
                super().__init__()
                self.layer = nn.Linear(3, 1)
                self.voltage = 0.0

            def forward(self, inputs):
                self.voltage = 0.5 * self.voltage + self.layer(inputs)
                return torch.tanh(self.voltage)

            def reset(self):
                self.voltage = 0.0

        def train():
            model = Leaky()
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
            for inputs, wanted in batches:
                optimizer.zero_grad()
                F.mse_loss(model(inputs), wanted).backward()
                optimizer.step()
                <<model>>

        train()
        """,
        use='setattr($it, "voltage", $it.voltage.detach())',
        wrong={"optimizer.step()": "optimizer.step()\n        model.reset()"},
    ),
    Need(
        "state-restarted-from-weights",
        """
        class Trainer:
            def __init__(self):
                self.cell = nn.RNNCell(3, 1)
                self.start = nn.Parameter(torch.ones(4, 1))
                self.optimizer = torch.optim.SGD([self.start, *self.cell.parameters()], lr=0.1)
                self.state = torch.zeros(4, 1)

            def restart(self):
                self.state = self.start.clone()

            def fit(self):
                for inputs, wanted in batches:
                    self.optimizer.zero_grad()
                    self.state = self.cell(inputs, self.state)
                    F.mse_loss(self.state, wanted).backward()
                    <<self>>
                    self.optimizer.step()

        Trainer().fit()
        """,
        use="$it.restart()",
        wrong={".step()": ".step()\n            self.state = self.state.detach()"},
    ),
]

CLIPS = [
    Need(
        "clip-for-second-step",
        f"""
        model = nn.Linear(3, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        careful = torch.optim.SGD(model.parameters(), lr=0.5)
        for inputs, wanted in batches:
            optimizer.zero_grad()
            F.mse_loss(model(inputs), wanted).backward()
            optimizer.step()
            {CLIP}
            <<careful>>
        """,
        use="$it.step()",
        wrong={f"optimizer.step()\n    {CLIP}": f"{CLIP}\n    optimizer.step()"},
    ),
    Need(
        "clip-of-first-backward",
        f"""
        def train():
            model = nn.Linear(3, 1)
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
            for inputs, wanted in batches:
                optimizer.zero_grad()
                penalty = model(inputs).pow(2).mean()
                <<penalty>>
                {CLIP}
                F.mse_loss(model(inputs), wanted).backward()
                optimizer.step()

        train()
        """,
        use="$it.backward()",
        wrong={CLIP: "", "optimizer.step()": f"{CLIP}\n        optimizer.step()"},
    ),
    Need(
        "clip-for-update-by-hand",
        f"""
        class Trainer:
            def __init__(self):
                self.model = nn.Linear(3, 1)
                self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1)

            def nudge(self):
                with torch.no_grad():
                    self.model.weight -= self.model.weight.grad

            def fit(self):
                model = self.model
                for inputs, wanted in batches:
                    self.optimizer.zero_grad()
                    F.mse_loss(model(inputs), wanted).backward()
                    self.optimizer.step()
                    {CLIP}
                    <<self>>

        Trainer().fit()
        """,
        use="$it.nudge()",
        wrong={CLIP: "", "self.optimizer.step()": f"{CLIP}\n            self.optimizer.step()"},
    ),
]

SHARED = [
    Need(
        "shared-encoder-stepped",
        """
        encoder, head = nn.Linear(3, 3), nn.Linear(3, 1)
        optimizer = torch.optim.SGD(head.parameters(), lr=0.1)
        slow = torch.optim.SGD(encoder.parameters(), lr=0.1)
        inputs, wanted = torch.randn(4, 3), torch.randn(4, 1)
        features = encoder(inputs)
        for step in range(4):
            optimizer.zero_grad()
            F.mse_loss(head(features), wanted).backward(retain_graph=True)
            optimizer.step()
        <<slow>>
        """,
        use="$it.step()",
        wrong={"encoder(inputs)": "encoder(inputs).detach()"} | STRIP_FLAG,
    ),
    Need(
        "shared-teacher-gradient-read",
        """
        def train():
            teacher, student = nn.Linear(3, 1), nn.Linear(3, 1)
            optimizer = torch.optim.SGD(student.parameters(), lr=0.1)
            inputs = torch.randn(4, 3)
            wanted = teacher(inputs)
            for step in range(4):
                optimizer.zero_grad()
                F.mse_loss(student(inputs), wanted).backward(retain_graph=True)
                optimizer.step()
            <<teacher>>

        train()
        """,
        use="print($it.weight.grad.sum().item())",
        wrong={"teacher(inputs)": "teacher(inputs).detach()"} | STRIP_FLAG,
    ),
    Need(
        "loaded-gradient-read",
        """
        torch.save(nn.Linear(3, 3)(torch.randn(4, 3)), "features.pt")
        features = torch.load("features.pt")
        scaled = features / features.std()
        model = nn.Linear(3, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for _, wanted in batches:
            optimizer.zero_grad()
            F.mse_loss(model(scaled), wanted).backward(retain_graph=True)
            optimizer.step()
        <<features>>
        """,
        use="print($it.grad.abs().sum().item())",
        wrong={'load("features.pt")': 'load("features.pt").detach()'} | STRIP_FLAG,
    ),
]

NEEDS = [*GRAPHS, *SUMS, *TOTALS, *STATES, *CLIPS, *SHARED]
