"""A stand-in for CUDA graphs. It records a step's tensor operations, and repeats them on the same memory."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def address(tensor):
    return tensor.untyped_storage().data_ptr()


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations, self.made, self.found = [], {}, {}

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        inputs = tensors_in((args, kwargs))
        for tensor in inputs:
            if address(tensor) not in self.made and address(tensor) not in self.found:
                self.found[address(tensor)] = tensor.untyped_storage(), tensor.untyped_storage().clone()
        # Aliases keep today's memory and shape, whatever later becomes of the tensor objects.
        arguments = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}))
        result = func(*args, **kwargs or {})
        outputs = [None if address(each) in map(address, inputs) else each.detach() for each in tensors_in(result)]
        self.made |= {address(each): each.untyped_storage() for each in outputs if each is not None}
        if func.namespace == "aten" and not func.is_view and torch.Tag.inplace_view not in func.tags:
            self.operations.append((func, arguments, outputs))
        return result

    def undo(self):
        """A real capture computes nothing: old memory is as it was, and new memory holds rubbish."""
        for storage, before in self.found.values():
            storage.copy_(before)
        for storage in self.made.values():
            storage.fill_(255)

    @torch.no_grad()
    def replay(self):
        for func, (args, kwargs), outputs in self.operations:
            for output, fresh in zip(outputs, tensors_in(func(*args, **kwargs)), strict=True):
                if output is not None:
                    output.copy_(fresh)


class Tapes:
    def __init__(self):
        self.tapes = []

    def warm_up(self, step, watch):
        step()
        return False

    def capture(self, step):
        self.tapes.append(tape := Tape())
        try:
            with torch.random.fork_rng([]), tape:
                step()
        finally:
            tape.undo()
        return tape.replay

    def release(self):
        while self.tapes:
            self.tapes.pop().operations = None
