//! The module's global variables, each declared on first use, and the reflection that follows from them.

use std::cell::{OnceCell, RefCell};

use hotshade_plugin_api::compile::{Binding, BindingRole, ModuleProperty, Properties, Refusal, Specialisation};
use hotshade_plugin_api::ir::{Property, Stage};
use rspirv::spirv::{BuiltIn, Decoration, Op as Spv, StorageClass};
use smallvec::SmallVec;

use crate::prepared::{Lds, Setting};
use crate::spirv::{Expr, Id, Pointer, Ty, Writer};

/// A binding seen as an array of one type. Several views may share a binding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct View {
    pub(super) role: BindingRole,
    pub(super) element: Ty,
    pub(super) sharing: Sharing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sharing {
    /// Nothing in the shader writes those bytes, so the driver may move the loads and cache them as it likes.
    ReadOnly,
    /// The guest's buffers may overlap, and views of one binding do.
    Aliased,
    Coherent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Variable {
    View(View),
    Push,
    Shared,
    SharedView(Ty),
    Private,
}

pub(super) struct Variables<'w> {
    w: &'w Writer,
    setting: &'w Setting,
    state: &'w Specialisation<'w>,
    declared: RefCell<SmallVec<[(Variable, Id); 12]>>,
    blocks: [OnceCell<Id>; Ty::ALL.len()],
}

impl<'w> Variables<'w> {
    pub(super) fn new(w: &'w Writer, setting: &'w Setting, state: &'w Specialisation<'w>) -> Result<Self, Refusal> {
        let (given, wanted) = (state.buffers().len(), setting.properties.get(Property::BUFFERS));
        if given as u64 != wanted {
            return Err(Refusal::malformed(format!("the shader has {wanted} buffers, and {given} were described")));
        }
        if !state.push_range().start.is_multiple_of(4) {
            return Err(Refusal::malformed(format!(
                "the push range {:?} does not start at a word",
                state.push_range()
            )));
        }
        Ok(Self { w, setting, state, declared: RefCell::default(), blocks: Default::default() })
    }

    fn property(&self, property: Property) -> u32 {
        self.setting.properties.get(property) as u32
    }

    /// The LDS of one workgroup, in whole pairs of words.
    fn padded_shared_bytes(&self) -> u32 {
        self.property(Property::SHARED_BYTES).next_multiple_of(8)
    }

    fn push_words(&self) -> u32 {
        self.property(Property::DRAW_WORDS).min(self.state.push_range().len() as u32 / 4)
    }

    fn variable(&self, which: Variable) -> Id {
        if let Some((_, id)) = self.declared.borrow().iter().find(|(known, _)| *known == which) {
            return *id;
        }
        let w = self.w;
        let id = match which {
            Variable::View(view) => self.declare_view(view),
            Variable::Push => {
                let words = self.array(w.type_id(Ty::U32), self.push_words());
                w.global_variable(StorageClass::PushConstant, self.block(words, 4, self.state.push_range().start))
            }
            Variable::Shared => {
                let words = self.array(w.type_id(Ty::U32), self.property(Property::SHARED_BYTES) / 4);
                w.global_variable(self.shared_storage(), words)
            }
            Variable::SharedView(element) => {
                let array = self.array(w.type_id(element), self.padded_shared_bytes() / element.bytes());
                let id = w.global_variable(StorageClass::Workgroup, self.block(array, element.bytes(), 0));
                w.annotate(Spv::Decorate, &[id, Decoration::Aliased as u32]);
                id
            }
            Variable::Private => {
                let words = self.property(Property::PRIVATE_BYTES) / 4 * self.setting.layout.copies();
                w.global_variable(StorageClass::Private, self.array(w.type_id(Ty::U32), words))
            }
        };
        self.declared.borrow_mut().push((which, id));
        id
    }

    fn array(&self, element: Id, length: u32) -> Id {
        self.w.new_type(Spv::TypeArray, &[element, self.w.id_of(self.w.u32(length))])
    }

    /// The struct around an array that Vulkan wants of a buffer.
    fn block(&self, array: Id, stride: u32, offset: u32) -> Id {
        let block = self.w.new_type(Spv::TypeStruct, &[array]);
        self.w.annotate(Spv::Decorate, &[array, Decoration::ArrayStride as u32, stride]);
        self.w.annotate(Spv::MemberDecorate, &[block, 0, Decoration::Offset as u32, offset]);
        self.w.annotate(Spv::Decorate, &[block, Decoration::Block as u32]);
        block
    }

    /// The type of a storage buffer of these elements.
    fn block_of(&self, element: Ty) -> Id {
        *self.blocks[element as usize].get_or_init(|| {
            self.block(self.w.new_type(Spv::TypeRuntimeArray, &[self.w.type_id(element)]), element.bytes(), 0)
        })
    }

    fn declare_view(&self, view: View) -> Id {
        let w = self.w;
        let mut ty = self.block_of(view.element);
        if view.role == BindingRole::BUFFERS {
            ty = self.array(ty, self.property(Property::BUFFERS));
        }
        let id = w.global_variable(StorageClass::StorageBuffer, ty);
        // A role that the layout lacks is refused with the reflection.
        let Some(place) = self.state.layout().iter().find(|binding| binding.role == view.role) else { return id };
        w.annotate(Spv::Decorate, &[id, Decoration::DescriptorSet as u32, place.set]);
        w.annotate(Spv::Decorate, &[id, Decoration::Binding as u32, place.binding]);
        let decorations = match view.sharing {
            Sharing::ReadOnly => &[Decoration::NonWritable][..],
            Sharing::Aliased => &[Decoration::Aliased],
            Sharing::Coherent => &[Decoration::Aliased, Decoration::Coherent],
        };
        decorations.iter().for_each(|decoration| w.annotate(Spv::Decorate, &[id, *decoration as u32]));
        id
    }

    /// An element of a binding. `buffer` counts only for [`BindingRole::BUFFERS`].
    pub(super) fn element(&self, view: View, buffer: u32, index: Expr<'w>) -> Pointer<'w> {
        let path = [self.w.u32(buffer), self.w.u32(0), index];
        let path = &path[usize::from(view.role != BindingRole::BUFFERS)..];
        self.w.point_into(self.variable(Variable::View(view)), StorageClass::StorageBuffer, view.element, path)
    }

    /// How many bytes of a guest buffer are bound.
    pub(super) fn bound_bytes(&self, buffer: u32) -> Expr<'w> {
        let w = self.w;
        let view = View { role: BindingRole::BUFFERS, element: Ty::U32, sharing: Sharing::Aliased };
        w.array_length(self.variable(Variable::View(view)), self.block_of(Ty::U32), w.u32(buffer)) * 4
    }

    pub(super) fn draw_word(&self, index: u32) -> Pointer<'w> {
        let w = self.w;
        if index < self.push_words() {
            let path = [w.u32(0), w.u32(index)];
            return w.point_into(self.variable(Variable::Push), StorageClass::PushConstant, Ty::U32, &path);
        }
        self.draw_word_at(w.u32(index))
    }

    /// A draw word whose number is known only when the shader runs.
    pub(super) fn draw_word_at(&self, index: Expr<'w>) -> Pointer<'w> {
        self.element(View { role: BindingRole::DRAW_WORDS, element: Ty::U32, sharing: Sharing::ReadOnly }, 0, index)
    }

    /// A vertex's wave lies on one invocation, and has the LDS to itself.
    fn shared_storage(&self) -> StorageClass {
        if self.setting.layout.stage == Stage::COMPUTE { StorageClass::Workgroup } else { StorageClass::Private }
    }

    /// An element of the LDS, which can be wider than a word unless that is [`Lds::Words`].
    pub(super) fn shared(&self, element: Ty, index: Expr<'w>) -> Pointer<'w> {
        let w = self.w;
        let point = |variable, path: &[_]| w.point_into(self.variable(variable), self.shared_storage(), element, path);
        match self.setting.lds {
            Lds::Words => point(Variable::Shared, &[index]),
            Lds::Views => point(Variable::SharedView(element), &[w.u32(0), index]),
            Lds::Workspace => self.in_workspace(element, index),
        }
    }

    fn in_workspace(&self, element: Ty, index: Expr<'w>) -> Pointer<'w> {
        let w = self.w;
        let [id, count] = [BuiltIn::WorkgroupId, BuiltIn::NumWorkgroups].map(|which| w.built_in(which, Ty::U32x3));
        let group = (id.part(2) * count.part(1) + id.part(1)) * count.part(0) + id.part(0);
        let view = View { role: BindingRole::WORKSPACE, element, sharing: Sharing::Coherent };
        self.element(view, 0, group * (self.padded_shared_bytes() / element.bytes()) + index)
    }

    pub(super) fn private(&self, index: Expr<'w>) -> Pointer<'w> {
        self.w.point_into(self.variable(Variable::Private), StorageClass::Private, Ty::U32, &[index])
    }

    /// The bindings in use, and what else the pipeline must provide.
    pub(super) fn reflection(&self) -> Result<(Vec<Binding>, Properties<ModuleProperty>), Refusal> {
        let (mut bindings, mut properties) = (Vec::<Binding>::new(), Properties::new());
        for (variable, _) in self.declared.borrow().iter() {
            match *variable {
                Variable::Push => properties.set(ModuleProperty::PUSH_BYTES, 4 * u64::from(self.push_words())),
                Variable::View(View { role, .. }) if bindings.iter().all(|binding| binding.role != role) => {
                    let place = self.state.layout().iter().find(|binding| binding.role == role);
                    let missing =
                        || Refusal::malformed(format!("the shader needs a binding for {role}, which the layout lacks"));
                    let count = if role == BindingRole::BUFFERS { self.property(Property::BUFFERS) } else { 1 };
                    bindings.push(Binding { count, ..*place.ok_or_else(missing)? });
                    if role == BindingRole::WORKSPACE {
                        properties.set(ModuleProperty::WORKSPACE_BYTES, self.padded_shared_bytes().into());
                    }
                }
                _ => {}
            }
        }
        Ok((bindings, properties))
    }
}
