//! The variables of images and samplers, and the choice of one element of a table.

use std::cell::RefCell;

use hotshade_plugin_api::compile::{Binding, BindingRole, BufferFormat, Feature, ImageFormat, ImageShape, NumberKind};
use hotshade_plugin_api::ir::{Dimension, Formatted, Op};
use rspirv::spirv::{Capability, Decoration, Dim, ImageFormat as Texels, Op as Spv, StorageClass};

use super::Linker;
use super::signed::Numbers;
use crate::alu::Alu;
use crate::routine::Routine;
use crate::spirv::{Expr, Id, Ty};

/// The variables that have been declared: for each, its binding and its id.
#[derive(Default)]
pub(super) struct Images(RefCell<Vec<(Binding, Id)>>);

impl Images {
    pub(super) fn bindings(&self) -> Vec<Binding> {
        self.0.borrow().iter().map(|(binding, _)| *binding).collect()
    }
}

/// One descriptor of a binding of images.
#[derive(Clone, Copy)]
pub(super) struct Image<'w> {
    pub(super) shape: ImageShape,
    pub(super) format: ImageFormat,
    pub(super) numbers: Numbers<'w>,
    /// The shape's position in the specialisation.
    position: u32,
    /// Which of the shape's images it is, or once a level has been picked, which of its descriptors.
    pub(super) element: Expr<'w>,
}

/// SPIR-V's name for a storage format, and whether every device has it.
fn texels_of(format: BufferFormat) -> (Texels, bool) {
    use Texels::*;
    let [unorm, snorm, uint, sint, float] = match format.widths {
        [8] => [R8, R8Snorm, R8ui, R8i, Unknown],
        [8, 8] => [Rg8, Rg8Snorm, Rg8ui, Rg8i, Unknown],
        [8, 8, 8, 8] => [Rgba8, Rgba8Snorm, Rgba8ui, Rgba8i, Unknown],
        [16] => [R16, R16Snorm, R16ui, R16i, R16f],
        [16, 16] => [Rg16, Rg16Snorm, Rg16ui, Rg16i, Rg16f],
        [16, 16, 16, 16] => [Rgba16, Rgba16Snorm, Rgba16ui, Rgba16i, Rgba16f],
        [32] => [Unknown, Unknown, R32ui, R32i, R32f],
        [32, 32] => [Unknown, Unknown, Rg32ui, Rg32i, Rg32f],
        [32, 32, 32, 32] => [Unknown, Unknown, Rgba32ui, Rgba32i, Rgba32f],
        [10, 10, 10, 2] => [Rgb10A2, Unknown, Rgb10a2ui, Unknown, Unknown],
        [11, 11, 10] => [Unknown, Unknown, Unknown, Unknown, R11fG11fB10f],
        _ => [Unknown; 5],
    };
    let texels = match format.kind {
        NumberKind::Unorm => unorm,
        NumberKind::Snorm => snorm,
        NumberKind::Uint => uint,
        NumberKind::Sint => sint,
        NumberKind::Float => float,
        NumberKind::Uscaled | NumberKind::Sscaled => Unknown,
    };
    (
        texels,
        matches!(format.widths, [32] | [8, 8, 8, 8] | [16 | 32, _, _, _]) && !matches!(texels, Rgba16 | Rgba16Snorm),
    )
}

impl Image<'_> {
    pub(super) fn is_storage(self) -> bool {
        self.shape.has(ImageShape::STORAGE)
    }

    /// A storage image's format in SPIR-V, and whether every device has it.
    pub(super) fn texels(self) -> (Texels, bool) {
        match self.format {
            ImageFormat::Plain(format) | ImageFormat::Srgb(format) if self.is_storage() => texels_of(format),
            _ => (Texels::Unknown, true),
        }
    }

    /// Whether SPIR-V counts it as an array.
    pub(super) fn is_arrayed(self) -> bool {
        if self.shape.dimension == Dimension::CUBE {
            self.shape.has(ImageShape::CUBES)
        } else {
            self.shape.dimension.has_layers()
        }
    }
}

impl<'w> Linker<'w> {
    /// Runs `body` on the element that is meant, among runs of these lengths, and gives zero if there is none.
    ///
    /// `body` gets the run's number and the element within it. A device that cannot index takes a branch for each.
    fn on_element(
        &self,
        ty: Ty,
        element: Expr<'w>,
        lengths: impl Iterator<Item = (u32, u32)>,
        body: &dyn Fn(u32, Expr<'w>) -> Expr<'w>,
    ) -> Expr<'w> {
        let (w, can_index) = (self.w, self.setting.target.has(Feature::IMAGE_INDEXING));
        let mut result = w.constant(ty, 0);
        let mut add = |is_meant: Expr<'w>, run, within| match is_meant.constant() {
            Some(0) => {}
            Some(_) => result = body(run, within),
            None => result = result.as_int() | w.or_zero(ty.int(), is_meant, || body(run, within).as_int()),
        };
        let mut first = 0;
        for (run, length) in lengths {
            if length > 1 && (can_index || element.constant().is_some()) {
                let within = element - first;
                add(within.below(length), run, within);
            } else {
                (0..length).for_each(|within| add(element.equals(first + within), run, w.u32(within)));
            }
            first += length;
        }
        result
    }

    /// Runs `body` on an element of one of the plan's images, and gives zero if that is not bound.
    pub(super) fn on_image(
        &self,
        ty: Ty,
        group: u16,
        element: Expr<'w>,
        body: &dyn Fn(Image<'w>) -> Expr<'w>,
    ) -> Expr<'w> {
        let shapes = self.state.images();
        let own = (0..).zip(shapes).filter(|(_, shape)| shape.group == u32::from(group));
        self.on_element(ty, element, own.map(|(position, shape)| (position, shape.count)), &|position, element| {
            let shape = shapes[position as usize];
            let Some(format) = ImageFormat::new(shape.format.into()).filter(|_| shape.dimension.name().is_some())
            else {
                self.header.refuse(format!("an image has the unknown format {} or dimension", shape.format));
                return self.w.constant(ty, 0);
            };
            body(Image { shape, format, numbers: Numbers { w: self.w, kind: format.seen_as() }, position, element })
        })
    }

    /// Runs `body` on the descriptor of a storage image that has this level, and gives zero if there is none.
    pub(super) fn on_level(
        &self,
        ty: Ty,
        image: Image<'w>,
        level: Expr<'w>,
        body: &dyn Fn(Image<'w>) -> Expr<'w>,
    ) -> Expr<'w> {
        let levels = u32::from(image.shape.levels);
        self.on_element(ty, level, std::iter::once((0, levels)), &|_, level| {
            body(Image { element: image.element * levels + level, ..image })
        })
    }

    /// Runs `body` on an image that is joined with an element of one of the plan's samplers, and on that one's flags.
    pub(super) fn on_sampler(
        &self,
        ty: Ty,
        image: Image<'w>,
        (group, element): (u16, Expr<'w>),
        body: &dyn Fn(&dyn Fn() -> Expr<'w>, u32) -> Expr<'w>,
    ) -> Expr<'w> {
        let (w, shapes) = (self.w, self.state.samplers());
        let before = |position: usize| shapes[..position].iter().map(|shape| shape.count).sum::<u32>();
        let own = (0..).zip(shapes).filter(|(_, shape)| shape.group == u32::from(group));
        self.on_element(ty, element, own.map(|(position, shape)| (position, shape.count)), &|position, element| {
            // SPIR-V wants the pair made in the block that uses it.
            let pair = || {
                let (ty, count) = (w.shared_type(Spv::TypeSampler, &[]), before(shapes.len()));
                let variable = self.descriptors(BindingRole::SAMPLERS, 0, count, ty, &[]);
                let pointer = self.descriptor(variable, ty, count, element + before(position as usize), false);
                let sampler = self.varying_with(element, w.opaque(Spv::Load, ty, &[pointer]));
                let joined = w.shared_type(Spv::TypeSampledImage, &[self.image_type(image)]);
                let pair = w.opaque(Spv::SampledImage, joined, &[self.load_image(image), sampler]);
                self.varying_with(if element.constant().is_some() { image.element } else { element }, pair)
            };
            body(&pair, shapes[position as usize].flags)
        })
    }

    fn image_type(&self, image: Image<'w>) -> Id {
        let (header, dimension, is_storage) = (&self.header, image.shape.dimension, image.is_storage());
        let dim = match dimension {
            Dimension::CUBE => Dim::DimCube,
            _ => [Dim::Dim1D, Dim::Dim2D, Dim::Dim3D][dimension.axes() - 1],
        };
        let (texels, is_everywhere) = image.texels();
        if dim == Dim::Dim1D {
            header.declare(if is_storage { Capability::Image1D } else { Capability::Sampled1D });
        } else if dim == Dim::DimCube && image.is_arrayed() {
            header.require(Capability::SampledCubeArray, Feature::CUBE_ARRAYS, "an array of cubes");
        } else if is_storage && dimension.has_samples() {
            for capability in [Capability::StorageImageMultisample, Capability::ImageMSArray] {
                header.require(capability, Feature::STORAGE_SAMPLES, "storing to a multisampled image");
            }
        }
        if is_storage && texels == Texels::Unknown {
            let what = format!("storing to an image of format {}", image.shape.format);
            header.require(Capability::StorageImageWriteWithoutFormat, Feature::UNFORMATTED_STORES, &what);
        } else if !is_everywhere {
            let what = format!("a storage image of format {}", image.shape.format);
            header.require(Capability::StorageImageExtendedFormats, Feature::STORAGE_FORMATS, &what);
        }
        let [is_arrayed, has_samples, is_storage] =
            [image.is_arrayed(), dimension.has_samples(), is_storage].map(u32::from);
        let operands =
            [image.numbers.type_id(1), dim as u32, 0, is_arrayed, has_samples, 1 + is_storage, texels as u32];
        self.w.shared_type(Spv::TypeImage, &operands)
    }

    /// The variable of the binding that lies `past` the role's own.
    fn descriptors(&self, role: BindingRole, past: u32, count: u32, ty: Id, decorations: &[Decoration]) -> Id {
        let w = self.w;
        let place = self.state.layout().iter().find(|binding| binding.role == role).copied().unwrap_or_else(|| {
            self.header.refuse(format!("the shader needs a binding for {role}, which the layout lacks"));
            Binding { role, set: 0, binding: 0, count: 0 }
        });
        let binding = Binding { binding: place.binding.saturating_add(past), count, ..place };
        if let Some((_, id)) = self.images.0.borrow().iter().find(|(known, _)| *known == binding) {
            return *id;
        }
        let is_there =
            |other: &&Binding| (other.set, other.binding) == (binding.set, binding.binding) && other.role != role;
        if let Some(other) = self.state.layout().iter().find(is_there) {
            self.header
                .refuse(format!("the layout has {} at binding {}, which {role} need", other.role, other.binding));
        }
        let ty = if count == 1 { ty } else { w.shared_type(Spv::TypeArray, &[ty, w.id_of(w.u32(count))]) };
        let id = w.global_variable(StorageClass::UniformConstant, ty);
        w.annotate(Spv::Decorate, &[id, Decoration::DescriptorSet as u32, binding.set]);
        w.annotate(Spv::Decorate, &[id, Decoration::Binding as u32, binding.binding]);
        decorations.iter().for_each(|decoration| w.annotate(Spv::Decorate, &[id, *decoration as u32]));
        self.images.0.borrow_mut().push((binding, id));
        id
    }

    /// A pointer to one descriptor of a variable.
    fn descriptor(&self, variable: Id, ty: Id, count: u32, element: Expr<'w>, is_storage: bool) -> Expr<'w> {
        use Capability::*;
        let w = self.w;
        if count == 1 {
            return w.literal(variable);
        } else if element.constant().is_none() {
            let capabilities = match is_storage {
                true => [ShaderNonUniform, StorageImageArrayDynamicIndexing, StorageImageArrayNonUniformIndexing],
                false => [ShaderNonUniform, SampledImageArrayDynamicIndexing, SampledImageArrayNonUniformIndexing],
            };
            capabilities.into_iter().for_each(|capability| self.header.declare(capability));
        }
        let pointer = w.shared_type(Spv::TypePointer, &[StorageClass::UniformConstant as u32, ty]);
        self.varying_with(element, w.opaque(Spv::AccessChain, pointer, &[w.literal(variable), element]))
    }

    /// Marks an operand that depends on a run-time element. That is uniform in a guest wave, but the host may run
    /// several waves together.
    pub(super) fn varying_with(&self, element: Expr<'w>, operand: Expr<'w>) -> Expr<'w> {
        if element.constant().is_none() {
            self.w.annotate(Spv::Decorate, &[self.w.id_of(operand), Decoration::NonUniform as u32]);
        }
        operand
    }

    pub(super) fn image_pointer(&self, image: Image<'w>) -> Expr<'w> {
        let is_watched = |(_, routine): &(Id, Routine)| {
            (routine.op, routine.place.op) == (Op::LOAD_FORMATTED, Op::TEXEL.0)
                && Formatted::from_bits(routine.immediate.into()).coherent
        };
        let decorations: &[_] = match image.is_storage() {
            false => &[],
            true if self.routines.borrow().called.iter().any(is_watched) => {
                &[Decoration::Aliased, Decoration::Coherent]
            }
            true => &[Decoration::Aliased],
        };
        let (ty, count) = (self.image_type(image), image.shape.count * u32::from(image.shape.levels));
        let variable = self.descriptors(BindingRole::IMAGES, image.position, count, ty, decorations);
        self.descriptor(variable, ty, count, image.element, image.is_storage())
    }

    pub(super) fn load_image(&self, image: Image<'w>) -> Expr<'w> {
        self.varying_with(image.element, self.w.opaque(Spv::Load, self.image_type(image), &[self.image_pointer(image)]))
    }

    /// The size along each axis, and then the number of layers. A storage image has no level.
    pub(super) fn image_size(&self, image: Image<'w>, level: Expr<'w>) -> Expr<'w> {
        self.header.declare(Capability::ImageQuery);
        let ty = Ty::U32.times(image.shape.dimension.axes() as u32 + u32::from(image.is_arrayed()));
        if image.is_storage() || image.shape.dimension.has_samples() {
            return self.w.op(Spv::ImageQuerySize, ty, &[self.load_image(image)]);
        }
        self.w.op(Spv::ImageQuerySizeLod, ty, &[self.load_image(image), level])
    }

    /// A float op of the IR, on the type that it takes under the target's float setting.
    pub(super) fn convert(&self, op: Op, value: Expr<'w>) -> Expr<'w> {
        let alu = Alu::new(&self.setting.target, self.setting.layout.stage);
        let value = if op == Op::F32_TO_F16 && !alu.works_on_bits() { value.as_float() } else { value.as_int() };
        alu.write(op, 0, &[value]).unwrap_or(value)
    }

    /// A component in 16 bits.
    pub(super) fn narrowed(&self, is_integer: bool, component: Expr<'w>) -> Expr<'w> {
        if is_integer { component.as_int() & 0xFFFF } else { self.convert(Op::F32_TO_F16, component) }
    }
}
