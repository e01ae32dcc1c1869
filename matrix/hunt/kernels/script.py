"""Prints a generated kernel as TVMScript."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from matrix.hunt.kernels.kernel import Block, Kernel, names_in, subscript, substituted

_UPDATES = {"sum": "{} + ({})", "max": "T.max({}, {})", "min": "T.min({}, {})"}


def function_of(kernel: Kernel) -> str:
    """It is named `main`, and takes the symbolic numbers, the inputs and then the outputs."""
    buffers = {name: (each.shape, each.dtype) for name, each in kernel.inputs.items()}
    buffers |= {each.name: (kernel.shape_of(each), each.dtype) for each in kernel.blocks if each.is_output}
    parameters = [
        f"{name}: T.{'float32' if isinstance(kernel.numbers[name], float) else kernel.index_type}"
        for name in sorted(kernel.symbolic)
    ]
    body = ['T.func_attr({"tirx.noalias": True})']
    for name, (shape, dtype) in buffers.items():
        declared = f'{_shape(kernel, shape)}, "{dtype}"'
        if kernel.symbolic & names_in(*shape):
            parameters.append(f"{name}_handle: T.handle")
            body.append(f"{name} = T.match_buffer({name}_handle, {declared})")
        else:
            parameters.append(f"{name}: T.Buffer({declared})")
    for block in kernel.blocks:
        if not block.is_output:
            shape_text = _shape(kernel, kernel.shape_of(block))
            body.append(f'{block.name} = T.sblock_alloc_buffer({shape_text}, "{block.dtype}")')
    for block in kernel.blocks:
        body += _loop_nest(kernel, block.rewritten(lambda text: _with_constants(kernel, text)))
    return "\n".join(
        ["@T.prim_func(s_tir=True)", f"def main({', '.join(parameters)}):", *_indented(body), ""]
    )


def _with_constants(kernel: Kernel, expression: str) -> str:
    constants = {name: value for name, value in kernel.numbers.items() if name not in kernel.symbolic}
    return substituted(expression, constants)


def _extent(kernel: Kernel, extent: str) -> str:
    if kernel.symbolic & names_in(extent):
        return _with_constants(kernel, extent)
    size = kernel.size(extent)
    return str(size) if kernel.index_type == "int32" else f"T.{kernel.index_type}({size})"


def _shape(kernel: Kernel, shape: tuple[str, ...]) -> str:
    return f"({', '.join(_extent(kernel, size) for size in shape)}{',' if len(shape) == 1 else ''})"


def _loop_nest(kernel: Kernel, block: Block) -> list[str]:
    loops = {axis: f"{axis}_" for axis in (*block.axes, *block.reduced)}
    nest = [f'with T.sblock("{block.name}"):', *_indented(_statements(block, loops))]
    if not loops:
        return nest
    extents = ", ".join(_extent(kernel, kernel.extents[axis]) for axis in loops)
    return [f"for {', '.join(loops.values())} in T.grid({extents}):", *_indented(nest)]


def _statements(block: Block, loops: dict[str, str]) -> Iterator[str]:
    element = subscript(block.name, block.axes)
    if loops:
        kinds = "S" * len(block.axes) + "R" * len(block.reduced)
        yield f'{", ".join(loops)} = T.axis.remap("{kinds}", [{", ".join(loops.values())}])'
    if block.reduced:
        yield "with T.init():"
        yield f"    {element} = {block.initial}"
        yield f"{element} = {substituted(_UPDATES[block.reducer].format(element, block.value), {})}"
    elif not block.condition:
        yield f"{element} = {block.value}"
    elif block.is_predicate:
        yield f"T.where({substituted(block.condition, loops)})"
        yield f"{element} = {block.value}"
    else:
        yield f"if {block.condition}:"
        yield f"    {element} = {block.value}"
        if block.otherwise:
            yield "else:"
            yield f"    {element} = {block.otherwise}"


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]
