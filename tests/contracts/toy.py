"""A kind of case that the tests add to a copy of the project: a list of NumPy's unary functions.

x = 1 -2 nan
a = negative x
y = relu a
return y
"""

from harness.cases import Api, CaseError, DataSet, Frozen
from harness.kinds.graph import Form, Graph, Node
from harness.kinds.model import ModelKind
from harness.kinds.reproducer import ModelSteps
from harness.results import Stage

REPRODUCER = """
from harness.kinds.toy import to_relax, with_numpy

def to_tvm(inputs):
    return to_relax((HERE / "case.toy").read_text())

def reference(inputs):
    return with_numpy((HERE / "case.toy").read_text(), inputs)
"""


def parse(text):
    """The inputs by name, the calls as (result, function, operand), and the names of the outputs."""
    import numpy as np

    *lines, (_, *outputs) = (line.replace("=", "").split() for line in text.splitlines())
    calls = [line for line in lines if line[1] in ("negative", "abs", "tanh", "relu")]
    return {line[0]: np.array(line[1:], "float32") for line in lines if line not in calls}, calls, outputs


def with_numpy(text, inputs):
    import numpy as np

    _, calls, outputs = parse(text)
    values = dict(inputs)
    for result, function, operand in calls:
        x = values[operand]
        values[result] = np.maximum(x, 0) if function == "relu" else getattr(np, function)(x)
    return [values[name] for name in outputs]


def to_relax(text):
    from tvm import relax

    inputs, calls, outputs = parse(text)
    values = {name: relax.Var(name, relax.TensorType(x.shape, "float32")) for name, x in inputs.items()}
    builder = relax.BlockBuilder()
    with builder.function("main", list(values.values())):
        for result, function, operand in calls:
            operator = relax.op.nn.relu if function == "relu" else getattr(relax.op, function)
            values[result] = builder.emit(operator(values[operand]))
        builder.emit_func_output([values[name] for name in outputs])
    return builder.get()


def freeze(text):
    from harness import tensors

    inputs, calls, _ = parse(text)
    operators = tuple(dict.fromkeys(function for _, function, _ in calls))
    return Frozen("toy", text.encode(), (DataSet(tensors.encode(inputs)),), operators)


class ToyForm(Form):
    def freeze(self, graph):
        inputs = [f"{name} = {' '.join(map(str, graph.values[name]))}" for name in graph.free]
        calls = [f"{node.outputs[0]} = {node.operator} {node.inputs[0]}" for node in graph.nodes]
        return freeze("\n".join([*inputs, *calls, f"return {' '.join(graph.outputs)}"]))


class ToyKind(ModelKind):
    name = "toy"
    forms = "a .toy list of calls"
    apis = frozenset([Api.RELAX])

    def claims(self, file, folder):
        return file.suffix == ".toy"

    def read(self, case):
        if "return" not in (text := case.file.read_text()):
            raise CaseError(f"{case.file}: it returns nothing. Add a return.")
        return freeze(text)

    def graph(self, case, cell):
        inputs, calls, outputs = parse(case.model.decode())
        nodes = [Node(at, y, function, (x,), (y,)) for at, (y, function, x) in enumerate(calls)]
        return Graph(ToyForm(), tuple(nodes), tuple(outputs), inputs)

    def files(self, case):
        return {"case.toy": case.model}

    def reproducer(self, case, result, api):
        return ModelSteps("Toy", REPRODUCER, self.files(case))

    def probe(self):
        return freeze("x = 1\ny = abs x\nreturn y")

    def subject(self, case):
        from harness.subject import Subject

        text = case.model.decode()

        class ToySubject(Subject):
            def to_tvm(self, adapter, stages):
                print(f"importing {' '.join(case.operators)}", flush=True)
                with stages.of_tvm(Stage.IMPORT):
                    return to_relax(text)

            def needs_own_compiler(self, adapter):
                return False

            def inputs(self, data_set):
                return parse(text)[0]

            def run_reference(self, inputs):
                return with_numpy(text, inputs)

            def reference(self, data_set):
                return "NumPy", self.run_reference(self.inputs(data_set))

        return ToySubject()


TOY = ToyKind()
