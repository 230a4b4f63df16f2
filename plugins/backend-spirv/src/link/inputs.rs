//! Reads a vertex or pixel stage's inputs, at the start of `main`.

use hotshade_plugin_api::compile::{Feature, Varying};
use hotshade_plugin_api::ir::{Attribute, Input, Interpolation, Op, Stage};
use rspirv::spirv::{BuiltIn, Capability, Decoration, Op as Spv, Scope, StorageClass};

use super::Linker;
use crate::prepared::StageInput;
use crate::spirv::{Expr, Id, Ty};

/// The integer built-ins that a pixel stage may read, which Vulkan wants marked as flat.
const FLAT_BUILT_INS: [BuiltIn; 4] =
    [BuiltIn::PrimitiveId, BuiltIn::Layer, BuiltIn::SampleId, BuiltIn::SubgroupLocalInvocationId];

/// The type of a varying's location.
pub(super) fn type_of(varying: &Varying) -> Ty {
    if varying.mode == Interpolation::FLAT { Ty::U32x4 } else { Ty::F32x4 }
}

struct Reader<'l, 'w> {
    linker: &'l Linker<'w>,
    /// What has been loaded from each location: one value, or one for each corner.
    loaded: Vec<(u8, Vec<Expr<'w>>)>,
}

impl Linker<'_> {
    pub(super) fn read_inputs(&self, inputs: &[StageInput]) {
        let (w, mut reader) = (self.w, Reader { linker: self, loaded: Vec::new() });
        let has = |op| inputs.iter().any(|input| input.op == op);
        // Stand-ins for the weights and the terms are right only together.
        if has(Op::BARYCENTRIC) != has(Op::COEFFICIENT) {
            self.header.require(
                Capability::FragmentBarycentricKHR,
                Feature::BARYCENTRICS,
                "reading a triangle's corners or weights",
            );
        }
        for input in inputs {
            let attribute = Attribute::from_bits(input.immediate.into());
            let value = match input.op {
                Op::INPUT => reader.system_value(Input(input.immediate as u8)),
                Op::INTERPOLATE => match reader.holder(attribute, attribute.mode, 0) {
                    vector if vector.ty == input.ty().times(4) => {
                        let operands = [vector, w.literal(attribute.component.into())];
                        w.op_into(Spv::CompositeExtract, w.type_id(input.ty()), input.id, &operands);
                        continue;
                    }
                    other => other.part(attribute.component.into()),
                },
                Op::BARYCENTRIC => reader.barycentric(attribute),
                _ => reader.coefficient(attribute),
            };
            w.op_into(Spv::CopyObject, w.type_id(input.ty()), input.id, &[value.cast(input.ty())]);
        }
    }

    /// Ends the helpers that help no pixel, and goes on at `label`.
    ///
    /// lavapipe runs even quads that a triangle misses. They load zeros and have an empty EXEC, so they could spin in a
    /// loop until it has spent the rounds that all loops share.
    pub(super) fn dismiss_idle_helpers(&self, label: Id) {
        let w = self.w;
        let mut is_idle = w.built_in(BuiltIn::HelperInvocation, Ty::Bool);
        if self.setting.sees_helpers {
            self.require_quads();
            let swapped = |own, direction| {
                w.op(Spv::GroupNonUniformQuadSwap, Ty::U32, &[w.u32(Scope::Subgroup as u32), own, w.u32(direction)])
            };
            is_idle = (0..2).fold(is_idle.select(w.u32(1), 0), |all, way| all & swapped(all, way)).differs(0);
        }
        w.return_if(is_idle, label);
    }

    /// Call it once every built-in has been declared.
    pub(super) fn mark_flat_built_ins(&self) {
        for which in FLAT_BUILT_INS.into_iter().filter(|_| self.setting.layout.stage == Stage::PIXEL) {
            if let Some(variable) = self.w.declared_built_in(which) {
                self.w.annotate(Spv::Decorate, &[variable, Decoration::Flat as u32]);
            }
        }
    }
}

impl<'w> Reader<'_, 'w> {
    fn shade_samples(&self) {
        self.linker.header.require(Capability::SampleRateShading, Feature::SAMPLE_SHADING, "shading each sample");
    }

    fn system_value(&self, which: Input) -> Expr<'w> {
        let (w, header) = (self.linker.w, &self.linker.header);
        match which {
            Input::VERTEX_ID => w.built_in(BuiltIn::VertexIndex, Ty::U32),
            Input::INSTANCE_ID => w.built_in(BuiltIn::InstanceIndex, Ty::U32),
            Input::PRIMITIVE_ID | Input::LAYER => {
                header.require(Capability::Geometry, Feature::GEOMETRY, "reading a pixel's primitive or layer");
                w.built_in(if which == Input::LAYER { BuiltIn::Layer } else { BuiltIn::PrimitiveId }, Ty::U32)
            }
            Input::FRONT_FACING => w.built_in(BuiltIn::FrontFacing, Ty::Bool).select(w.u32(1), 0),
            Input::SAMPLE_ID => {
                self.shade_samples();
                w.built_in(BuiltIn::SampleId, Ty::U32)
            }
            Input::COVERAGE => {
                let variable = self.linker.built_in_array(StorageClass::Input, BuiltIn::SampleMask, Ty::U32, 1);
                w.point_into(variable, StorageClass::Input, Ty::U32, &[w.u32(0)]).load()
            }
            Input::POINT_X | Input::POINT_Y => {
                w.built_in(BuiltIn::PointCoord, Ty::F32x2).part((which.0 - Input::POINT_X.0).into())
            }
            _ => w.built_in(BuiltIn::FragCoord, Ty::F32x4).part((which.0 - Input::X.0).into()),
        }
    }

    fn declare(&self, varying: &Varying) -> Id {
        let (w, mode) = (self.linker.w, varying.mode);
        let mut ty = w.type_id(type_of(varying));
        if mode == Interpolation::CORNERS {
            self.linker.header.declare(Capability::FragmentBarycentricKHR);
            ty = w.shared_type(Spv::TypeArray, &[ty, w.id_of(w.u32(3))]);
        } else if mode.is_at_sample() {
            self.shade_samples();
        }
        let variable = w.global_variable(StorageClass::Input, ty);
        w.annotate(Spv::Decorate, &[variable, Decoration::Location as u32, varying.location.into()]);
        let decorations = [
            (Decoration::Flat, mode == Interpolation::FLAT),
            (Decoration::NoPerspective, mode.is_linear()),
            (Decoration::Centroid, is_at_centroid(mode)),
            (Decoration::Sample, mode.is_at_sample()),
            (Decoration::PerVertexKHR, mode == Interpolation::CORNERS),
        ];
        for (decoration, _) in decorations.into_iter().filter(|(_, applies)| *applies) {
            w.annotate(Spv::Decorate, &[variable, decoration as u32]);
        }
        variable
    }

    /// A component of the varying that has the attribute's parameter in this mode.
    fn component(&mut self, attribute: Attribute, mode: Interpolation, corner: usize) -> Expr<'w> {
        self.holder(attribute, mode, corner).part(attribute.component.into())
    }

    /// The vector that holds a component, or the scalar that stands in for it.
    fn holder(&mut self, attribute: Attribute, mode: Interpolation, corner: usize) -> Expr<'w> {
        let (w, Attribute { parameter, component, .. }) = (self.linker.w, attribute);
        let Some(varying) = self.linker.state.varyings().iter().find(|it| (it.parameter, it.mode) == (parameter, mode))
        else {
            self.linker
                .header
                .refuse(format!("the pixel stage reads parameter {parameter} as {mode}, and no varying has it"));
            return w.u32(0);
        };
        if varying.primitive_id >> component & 1 != 0 {
            return self.system_value(Input::PRIMITIVE_ID);
        }
        let known = self.loaded.iter().position(|(location, _)| *location == varying.location);
        let position = known.unwrap_or_else(|| {
            let (variable, ty) = (self.declare(varying), type_of(varying));
            let values = match mode {
                Interpolation::CORNERS => (0..3)
                    .map(|corner| w.point_into(variable, StorageClass::Input, ty, &[w.u32(corner)]).load())
                    .collect(),
                _ => vec![w.op(Spv::Load, ty, &[w.literal(variable)])],
            };
            self.loaded.push((varying.location, values));
            self.loaded.len() - 1
        });
        self.loaded[position].1[corner]
    }

    fn has_barycentrics(&self) -> bool {
        self.linker.setting.target.has(Feature::BARYCENTRICS)
    }

    /// One of the first three pixels of the quad, which stand in for the corners where the host does not show those.
    ///
    /// They lie in the triangle's plane, so weights and terms that refer to them give the same values anywhere.
    fn at_pixel(&self, own: Expr<'w>, pixel: u32) -> Expr<'w> {
        let w = self.linker.w;
        self.linker.require_quads();
        w.op(Spv::GroupNonUniformQuadBroadcast, own.ty, &[w.u32(Scope::Subgroup as u32), own, w.u32(pixel)])
    }

    fn coefficient(&mut self, attribute: Attribute) -> Expr<'w> {
        let mut at = |corner: u8| match self.has_barycentrics() {
            true => self.component(attribute, Interpolation::CORNERS, corner.into()).as_float(),
            false => {
                let own = self.component(attribute, attribute.mode, 0).as_float();
                self.at_pixel(own, corner.into())
            }
        };
        if attribute.term == 0 { at(0) } else { at(attribute.term) - at(0) }
    }

    fn barycentric(&mut self, Attribute { component, mode, .. }: Attribute) -> Expr<'w> {
        let w = self.linker.w;
        let in_pixel = mode.is_at_sample().then(|| {
            self.shade_samples();
            w.built_in(BuiltIn::SamplePosition, Ty::F32x2)
        });
        let [right, down] = [0, 1].map(|axis| in_pixel.map(|position| position.part(axis) - 0.5));
        if self.has_barycentrics() {
            self.linker.header.declare(Capability::FragmentBarycentricKHR);
            let which = if mode.is_linear() { BuiltIn::BaryCoordNoPerspKHR } else { BuiltIn::BaryCoordKHR };
            let weight = w.built_in(which, Ty::F32x3).part(u32::from(component) + 1);
            let Some((right, down)) = right.zip(down) else { return weight };
            return weight + weight.unary(Spv::DPdx) * right + weight.unary(Spv::DPdy) * down;
        }

        self.linker.require_quads();
        let pixel = self.linker.setting.layout.invocation(w);
        let [x, y] = [(pixel & 1, right), (pixel >> 1, down)].map(|(whole, part)| {
            let whole = w.op(Spv::ConvertUToF, Ty::F32, &[whole]);
            part.map_or(whole, |part| whole + part)
        });
        if mode.is_linear() {
            return [x, y][usize::from(component)];
        }
        let inverse_w = self.system_value(Input::INVERSE_W);
        let [first, second, third] = [0, 1, 2].map(|pixel| self.at_pixel(inverse_w, pixel));
        let weights = [x * second, y * third];
        weights[usize::from(component)] / ((x.like(1.0) - x - y) * first + weights[0] + weights[1])
    }
}

fn is_at_centroid(mode: Interpolation) -> bool {
    matches!(mode, Interpolation::PERSPECTIVE_CENTROID | Interpolation::LINEAR_CENTROID)
}
