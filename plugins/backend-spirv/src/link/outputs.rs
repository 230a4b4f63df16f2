//! The routines that export, and the variables that they write.

use std::cell::RefCell;

use hotshade_plugin_api::compile::{ColorTarget, Feature, NumberKind, Varying};
use hotshade_plugin_api::ir::{Op, Output, OutputKind, Stage};
use rspirv::spirv::{BuiltIn, Capability, Decoration, ExecutionMode, GlslStd450Op as Glsl, Op as Spv, StorageClass};

use super::signed::Numbers;
use super::{Linker, inputs};
use crate::routine::Routine;
use crate::spirv::{Expr, Id, Ty};

/// A built-in, or a location and its index.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    BuiltIn(StorageClass, BuiltIn),
    Location(u32, u32),
}

/// The output variables, and the input that is an array, each declared on first use.
#[derive(Default)]
pub(super) struct Outputs(RefCell<Vec<(Slot, Id)>>);

impl<'w> Linker<'w> {
    fn slot(&self, slot: Slot, ty: impl FnOnce() -> Id) -> Id {
        if let Some((_, id)) = self.outputs.0.borrow().iter().find(|(known, _)| *known == slot) {
            return *id;
        }
        let storage = if let Slot::BuiltIn(storage, _) = slot { storage } else { StorageClass::Output };
        let variable = self.w.global_variable(storage, ty());
        let decorate = |decoration, words: &[u32]| {
            self.w.annotate(Spv::Decorate, &[&[variable, decoration as u32], words].concat())
        };
        match slot {
            Slot::BuiltIn(_, which) => decorate(Decoration::BuiltIn, &[which as u32]),
            Slot::Location(location, _) => decorate(Decoration::Location, &[location]),
        }
        match slot {
            // A title may draw a mesh with two shaders and test for equal depths, which holds on the guest.
            Slot::BuiltIn(_, BuiltIn::Position) => decorate(Decoration::Invariant, &[]),
            Slot::Location(_, index @ 1..) => decorate(Decoration::Index, &[index]),
            _ => {}
        }
        self.outputs.0.borrow_mut().push((slot, variable));
        variable
    }

    pub(super) fn built_in_array(&self, storage: StorageClass, which: BuiltIn, element: Ty, length: u32) -> Id {
        let w = self.w;
        self.slot(Slot::BuiltIn(storage, which), || {
            w.shared_type(Spv::TypeArray, &[w.type_id(element), w.id_of(w.u32(length))])
        })
    }

    /// The exports of a kind, each with its number of words.
    fn exports(&self, kind: OutputKind) -> Vec<(Output, u8)> {
        let routines = self.routines.borrow();
        let exports = routines.called.iter().filter(|(_, routine)| routine.op == Op::EXPORT);
        let words = |routine: &Routine| routine.parameters().len() as u8 - u8::from(routine.place.has_mask);
        let exports = exports.map(|(_, routine)| (Output::from_bits(routine.immediate.into()), words(routine)));
        exports.filter(|(output, _)| output.kind == kind).collect()
    }

    pub(super) fn export(&self, routine: &Routine, mut words: &[Expr<'w>]) -> Option<Expr<'w>> {
        let mask = if routine.place.has_mask { *words.split_off_last()? } else { self.w.bool(true) };
        let output = Output::from_bits(routine.immediate.into());
        self.w.when(mask, || match output.kind {
            OutputKind::PARAMETER => self.export_parameter(output, words),
            OutputKind::POSITION => {
                self.store_vector(
                    Slot::BuiltIn(StorageClass::Output, BuiltIn::Position),
                    NumberKind::Float,
                    output,
                    words,
                );
            }
            OutputKind::COLOR => self.export_color(output, words),
            _ => self.export_scalar(output, words[0]),
        });
        Some(mask)
    }

    fn store_vector(&self, slot: Slot, kind: NumberKind, output: Output, words: &[Expr<'w>]) {
        let (w, numbers) = (self.w, Numbers { w: self.w, kind });
        let variable = w.literal(self.slot(slot, || numbers.type_id(4)));
        if let Ok(words) = <[_; 4]>::try_from(words) {
            return w.effect(
                Spv::Store,
                &[variable, numbers.operand(w.vector(&words.map(|word| word.cast(numbers.ty(1)))))],
            );
        }
        let pointer = w.shared_type(Spv::TypePointer, &[StorageClass::Output as u32, numbers.type_id(1)]);
        for (word, component) in words.iter().zip(u32::from(output.component)..) {
            w.effect(
                Spv::Store,
                &[w.opaque(Spv::AccessChain, pointer, &[variable, w.u32(component)]), numbers.operand(*word)],
            );
        }
    }

    fn store_varying(&self, varying: &Varying, output: Output, words: &[Expr<'w>]) {
        let kind = if inputs::type_of(varying) == Ty::U32x4 { NumberKind::Uint } else { NumberKind::Float };
        self.store_vector(Slot::Location(varying.location.into(), 0), kind, output, words);
    }

    fn export_parameter(&self, output: Output, words: &[Expr<'w>]) {
        for varying in self.state.varyings().iter().filter(|varying| varying.parameter % 32 == output.index) {
            let halves = u32::from(varying.parameter / 32).checked_sub(1);
            let unpacked = |word: &Expr<'w>| match halves {
                Some(half) => self.w.glsl(Glsl::UnpackHalf2x16, Ty::F32x2, &[word.as_int()]).part(half),
                None => *word,
            };
            self.store_varying(varying, output, &words.iter().map(unpacked).collect::<Vec<_>>());
        }
    }

    /// Writes zeros to the varyings that the vertex stage does not fill, so that any pixel stage links to it.
    pub(super) fn clear_unwritten_varyings(&self) {
        if self.setting.layout.stage != Stage::VERTEX {
            return;
        }
        let exports = self.exports(OutputKind::PARAMETER);
        for varying in self.state.varyings() {
            let own = exports.iter().filter(|(output, _)| output.index == varying.parameter % 32);
            if own.fold(0, |written, (output, words)| written | ((1 << words) - 1) << output.component) != 15 {
                self.store_varying(varying, Output::new(OutputKind::PARAMETER, 0), &[self.w.u32(0); 4]);
            }
        }
    }

    fn export_color(&self, output: Output, words: &[Expr<'w>]) {
        let own = Slot::Location(output.index.into(), 0);
        match self.state.targets().get(usize::from(output.index)).copied().unwrap_or(ColorTarget::NONE) {
            ColorTarget::NONE => {}
            ColorTarget::FLOAT => self.store_vector(own, NumberKind::Float, output, words),
            ColorTarget::UINT => self.store_vector(own, NumberKind::Uint, output, words),
            ColorTarget::SINT => self.store_vector(own, NumberKind::Sint, output, words),
            ColorTarget::SECOND_SOURCE => self.store_vector(Slot::Location(0, 1), NumberKind::Float, output, words),
            other => self.header.refuse(format!("backend-spirv does not know the colour target {other}")),
        }
    }

    fn export_scalar(&self, output: Output, word: Expr<'w>) {
        use Capability::{ClipDistance, CullDistance, ShaderLayer, ShaderViewportIndex, StencilExportEXT};
        let (w, storage) = (self.w, StorageClass::Output);
        let (which, ty, needs) = match output.kind {
            OutputKind::POINT_SIZE => (BuiltIn::PointSize, Ty::F32, None),
            OutputKind::LAYER => (BuiltIn::Layer, Ty::U32, Some((ShaderLayer, Feature::LAYER_EXPORT))),
            OutputKind::VIEWPORT => {
                (BuiltIn::ViewportIndex, Ty::U32, Some((ShaderViewportIndex, Feature::VIEWPORT_EXPORT)))
            }
            OutputKind::CLIP_DISTANCE => {
                (BuiltIn::ClipDistance, Ty::F32, Some((ClipDistance, Feature::CLIP_DISTANCES)))
            }
            OutputKind::CULL_DISTANCE => {
                (BuiltIn::CullDistance, Ty::F32, Some((CullDistance, Feature::CULL_DISTANCES)))
            }
            OutputKind::DEPTH => (BuiltIn::FragDepth, Ty::F32, None),
            OutputKind::STENCIL => {
                (BuiltIn::FragStencilRefEXT, Ty::U32, Some((StencilExportEXT, Feature::STENCIL_EXPORT)))
            }
            OutputKind::COVERAGE => (BuiltIn::SampleMask, Ty::U32, None),
            other => return self.header.refuse(format!("backend-spirv cannot export {other}")),
        };
        if let Some((capability, feature)) = needs {
            self.header.require(capability, feature, &format!("exporting the {}", output.kind));
        }
        match which {
            BuiltIn::FragDepth => self.header.set_mode(ExecutionMode::DepthReplacing),
            BuiltIn::FragStencilRefEXT => self.header.set_mode(ExecutionMode::StencilRefReplacingEXT),
            _ => {}
        }
        if !matches!(which, BuiltIn::ClipDistance | BuiltIn::CullDistance | BuiltIn::SampleMask) {
            let variable = self.slot(Slot::BuiltIn(storage, which), || w.type_id(ty));
            return w.effect(Spv::Store, &[w.literal(variable), word.cast(ty)]);
        }
        // Every element of the array counts, so the guest's gaps are closed.
        let used = self.exports(output.kind).iter().fold(0u32, |used, (output, _)| used | 1 << output.index);
        let variable = self.built_in_array(storage, which, ty, used.count_ones());
        w.point_into(variable, storage, ty, &[w.u32((used & ((1 << output.index) - 1)).count_ones())]).store(word);
    }
}
