"""Makes numba optimise a program once, as a whole. This is where we lean on its internals.

Left alone, numba makes machine code for every function together with all that it calls, so a function ten
calls deep is optimised ten times. Here an inner function is only lowered to LLVM's intermediate code, and an
entry point links those pieces, hides them and optimises the lot.
"""

from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

from khepera_jit.digest import cache_key
from khepera_jit.shortcuts import shortcuts

_FUNCTION, _ENV = "_ZN", "_ZN08NumbaEnv"  # how numba's names for them begin
_LATE_CALL = ".numba.unresolved$"  # before the name of a function in a mutual recursion


class _Library(JITCodeLibrary):
    _final_module: Any

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _Piece(_Library):
    """An inner function. Only its environment, which numba fills in at once, is given an address."""

    def finalize(self) -> None:
        self.code = self._final_module
        for function in self.code.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = "weak_odr"  # several pieces may define the same helper
        environments = (str(each) for each in self.code.global_variables if each.name.startswith(_ENV))
        self._final_module = llvm.parse_assembly("\n".join(environments))
        self._finalize_final_module()


class _Whole(_Library):
    """An entry point, with all that it reaches."""

    def finalize(self) -> None:
        module = self._final_module
        kept = {function.name for function in module.functions if not function.is_declaration}
        reached = _reached(self, {})
        for library in sorted(reached, key=lambda each: not isinstance(each, _Piece)):
            code = library.code if isinstance(library, _Piece) else library._get_module_for_linking()
            module.link_in(code, preserve=True)
        kept |= {each.name.removeprefix(_LATE_CALL) for each in module.global_variables}
        for function in module.functions:
            if (
                not function.is_declaration
                and function.name.startswith(_FUNCTION)
                and function.name not in kept
            ):
                function.linkage = "internal"
        self._tidy()
        self._optimize_final_module()
        self._finalize_final_module()

    def _tidy(self) -> None:
        """numba keeps each variable in memory, and inlining code of that kind is slow."""
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(self._final_module, self._codegen._pass_builder())


def _reached(library: Any, found: dict[Any, None]) -> dict[Any, None]:
    for linked in library._linking_libraries:
        if linked not in found:
            found[linked] = None
            if isinstance(linked, _Piece):
                _reached(linked, found)
    return found


class PieceCompiler(Compiler):
    """numba's pipeline for an inner function."""

    def compile_extra(self, function: FunctionType) -> Any:
        self.state.library = _Piece(self.state.targetctx.codegen(), function.__name__)
        return super().compile_extra(function)


class WholeCompiler(Compiler):
    """numba's pipeline for an entry point."""

    def compile_extra(self, function: FunctionType) -> Any:
        # numba names machine code by a record type's serial number, which differs between processes, so
        # code cached for one layout could be linked in for another. Name it by the layout too.
        named = FunctionType(function.__code__, function.__globals__)
        named.__qualname__ = f"{function.__name__}_{cache_key(str(self.state.args))}"
        self.state.library = _Whole(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        with shortcuts():
            return super().compile_extra(named)


class PieceDispatcher(CPUDispatcher):
    """Compiles a function once for all whole numbers, and not again for each constant that it is given."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        numbers = types.IntegerLiteral, types.BooleanLiteral
        general = [types.unliteral(each) if isinstance(each, numbers) else each for each in args]
        return super().get_call_template(general, kws)


def symbol(name: str, kinds: tuple[Any, ...], result: Any) -> Any:
    """Machine code for other compiled code to call by a name. With no `result`, a call would crash."""
    code = result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name) if result else 1
    llvm.add_symbol(name, code)
    return types.ExternalFunction(name, types.none(*kinds))
