"""Giving a conventional dense model the weights of a paper preset."""

import torch

from benchmarks.dense import DENSE


def dense_twin(name, model, adjacency):
    twin = DENSE[name](adjacency, model.task.horizon)
    COPIERS[name](twin, model)
    return twin


def copy(conv, *linears):
    """Linear maps of steps joined oldest first become the output channels of a convolution."""
    set_kernel(conv, torch.cat([linear.weight for linear in linears]))
    if conv.bias is not None:
        conv.bias.data = torch.cat([linear.bias for linear in linears])


def set_kernel(conv, weight):
    conv.weight.data = weight.reshape(len(weight), -1, conv.in_channels).mT.unsqueeze(2).clone()


def copy_state(twin, layer):
    twin.load_state_dict(layer.state_dict())


def copy_head(twin, model):
    copy(twin.hidden, model.head.hidden)
    copy(twin.out, model.head.out)


def graph_wavenet(twin, model):
    copy(twin.start, model.start)
    copy_head(twin, model)
    for layer, gate in enumerate(model.gates):
        copy(twin.signals[layer], gate.signal)
        copy(twin.openings[layer], gate.opening)
        set_kernel(twin.skips[layer], model.skip.weight.chunk(8, 1)[layer])
        twin.skips[layer].bias.data = model.skip.bias / 8
    for conv, norm, step in zip(twin.mixes, twin.norms, model.mixers, strict=True):
        set_kernel(conv, torch.cat([step.given.mix.weight, step.learned.weight], 1))
        conv.bias.data = step.given.mix.bias.clone()
        copy_state(norm, step.norm)
    twin.as_target.data = model.adaptive.as_target.clone()
    twin.as_source.data = model.adaptive.as_source.clone()


def recurrent(twin, model):
    copy_state(twin.out, model.out)
    cells = zip([*twin.encoder, *twin.decoder], [*model.encoder, *model.decoder], strict=True)
    for dense, cell in cells:
        of_state = [block for name, block in cell.named_children() if name.endswith("state")]
        from_state = torch.cat([block.mix.weight for block in of_state]).unflatten(1, (-1, 64))
        from_input = cell.from_input.mix.weight.unflatten(1, (from_state.shape[1], -1))
        weight, first = torch.cat([from_input, from_state], 2).flatten(1), 0
        for linear in dense.children():
            rows = slice(first, first := first + linear.out_features)
            linear.weight.data, linear.bias.data = weight[rows], cell.bias[rows].clone()


def stgcn(twin, model):
    copy_head(twin, model)
    copy(twin.collapse, model.collapse.signal, model.collapse.opening)
    copy_state(twin.norm, model.norm)
    for dense, layer in zip(twin.layers, model.layers, strict=True):
        copy(dense.before, layer.before[0].signal, layer.before[0].opening)
        copy(dense.shrink, layer.before[1].shrink)
        copy(dense.mix, layer.spatial.mix)
        copy(dense.after, layer.after[0].signal, layer.after[0].opening)
        copy_state(dense.norm, layer.after[1])


def st_gcn(twin, model):
    copy_head(twin, model)
    copy_state(twin.input_norm, model.input_norm)
    for dense, layer in zip(twin.layers, model.layers, strict=True):
        copy(dense.maps, *layer.spatial.maps)
        copy(dense.temporal[2], layer.temporal[2].linear)
        for norm in (0, 3):
            copy_state(dense.temporal[norm], layer.temporal[norm])
        for subset, importance in enumerate(layer.spatial.importance):
            source, target = dense.subsets[subset].T.nonzero().T
            dense.importance.data[subset, target, source] += importance.change.data


def astgcn(twin, model):
    copy(twin.out, model.outs[0])
    for dense, layer in zip(twin.layers, model.recent, strict=True):
        copy_state(dense.among_steps, layer.attention.among_steps)
        copy_state(dense.among_sensors, layer.attention.among_sensors)
        copy(dense.mix, layer.masked.mix)
        copy(dense.temporal, layer.temporal.linear)
        copy(dense.residual, layer.residual)
        copy_state(dense.norm, layer.norm)


COPIERS = {
    "graph-wavenet": graph_wavenet,
    "dcrnn": recurrent,
    "gcrn": recurrent,
    "stgcn": stgcn,
    "st-gcn": st_gcn,
    "astgcn": astgcn,
}
