//! Where each lane of a wave lives on the host, and how an invocation finds out which lanes are its own.

use hotshade_plugin_api::compile::{Feature, Mapping, Target};
use hotshade_plugin_api::ir::{Function, Stage};
use rspirv::spirv::{BuiltIn, Capability};

use crate::spirv::{Expr, Ty, Writer};

/// A mapping with its sizes.
///
/// In the general mappings, lane `copy * subgroup + invocation` is the invocation's `copy`th. A subgroup that is
/// wider than the wave has spare invocations, which follow the same branches and touch nothing.
///
/// A vertex stage's `subgroup` is one invocation, and a pixel stage's is a quad. There, only the first copy is real.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WaveLayout {
    pub(crate) stage: Stage,
    pub(crate) wave: u32,
    pub(crate) group: [u32; 3],
    /// The invocations that run one wave: zero in the one-lane mapping, and 1 on a host without subgroups.
    pub(crate) subgroup: u32,
    /// Some value has to be computed for more than the first copy.
    pub(crate) has_copies: bool,
}

impl WaveLayout {
    pub(super) fn one_lane(function: &Function) -> Self {
        Self {
            stage: function.stage,
            wave: function.wave_size(),
            group: function.group_size(),
            subgroup: 0,
            has_copies: false,
        }
    }

    /// A wave of one vertex or one quad.
    pub(super) fn of_draw(function: &Function, has_copies: bool) -> Self {
        Self { subgroup: if function.stage == Stage::PIXEL { 4 } else { 1 }, has_copies, ..Self::one_lane(function) }
    }

    /// With the widest subgroup that the wave fills, or else the narrowest there is.
    pub(super) fn general(function: &Function, target: &Target) -> Self {
        let layout = Self::one_lane(function);
        let sizes = target.get(Feature::SUBGROUP_SIZES) as u8;
        let subgroup = match u32::from(sizes) & (2 * layout.wave - 1) {
            0 if sizes == 0 => 1,
            0 => 1 << sizes.trailing_zeros(),
            filled => 1 << filled.ilog2(),
        };
        Self { subgroup, has_copies: true, ..layout }
    }

    pub(crate) fn is_one_lane(self) -> bool {
        self.subgroup == 0
    }

    /// Whether a wave's lanes lie on several invocations of a subgroup.
    pub(crate) fn uses_subgroups(self) -> bool {
        self.subgroup > 1
    }

    pub(crate) fn mapping(self) -> Mapping {
        match (self.copies(), self.stage) {
            _ if self.is_one_lane() => Mapping::ONE_LANE,
            (1, Stage::VERTEX) => Mapping::ONE_LANE,
            (1, Stage::PIXEL) => Mapping::QUAD,
            (1, _) => Mapping::SUBGROUP,
            _ => Mapping::SEVERAL_LANES,
        }
    }

    /// How many lanes each invocation stands for.
    pub(crate) fn lanes_each(self) -> u32 {
        self.wave.checked_div(self.subgroup).map_or(1, |lanes| lanes.max(1))
    }

    /// How many of those it may have to compute.
    pub(crate) fn copies(self) -> u32 {
        if self.has_copies { self.lanes_each() } else { 1 }
    }

    pub(crate) fn threads(self) -> u32 {
        self.group.iter().product()
    }

    /// The host's workgroup size.
    pub(crate) fn local_size(self) -> [u32; 3] {
        match self.subgroup {
            // Vulkan guarantees only 64 along z, so a deeper group is laid out along x.
            0 if self.group[2] <= 64 => self.group,
            0 => [self.threads(), 1, 1],
            subgroup => [self.threads().div_ceil(self.wave) * subgroup, 1, 1],
        }
    }

    /// The invocation's place among those that run its wave.
    pub(crate) fn invocation(self, w: &Writer) -> Expr<'_> {
        if self.stage == Stage::PIXEL {
            w.need(Capability::GroupNonUniformQuad);
            return w.built_in(BuiltIn::SubgroupLocalInvocationId, Ty::U32) & 3;
        } else if !self.uses_subgroups() {
            return w.u32(0);
        }
        w.need(Capability::GroupNonUniform);
        w.built_in(BuiltIn::SubgroupLocalInvocationId, Ty::U32)
    }

    /// Whether the invocation has a lane at all.
    pub(crate) fn has_lane(self, w: &Writer) -> Expr<'_> {
        if self.subgroup > self.wave { self.invocation(w).below(self.wave) } else { w.bool(true) }
    }

    pub(crate) fn lane_id<'w>(self, w: &'w Writer, copy: Expr<'w>) -> Expr<'w> {
        match self.subgroup {
            0 if self.stage == Stage::COMPUTE => w.built_in(BuiltIn::LocalInvocationIndex, Ty::U32) & (self.wave - 1),
            wider if wider > self.wave => self.invocation(w) & (self.wave - 1),
            subgroup => self.invocation(w) + copy * subgroup,
        }
    }

    pub(crate) fn wave_id(self, w: &Writer) -> Expr<'_> {
        match self.subgroup {
            _ if self.threads() <= self.wave => w.u32(0),
            0 => w.built_in(BuiltIn::LocalInvocationIndex, Ty::U32) / self.wave,
            1 => w.built_in(BuiltIn::LocalInvocationIndex, Ty::U32),
            _ => {
                w.need(Capability::GroupNonUniform);
                w.built_in(BuiltIn::SubgroupId, Ty::U32)
            }
        }
    }

    /// The lane's number in its workgroup.
    pub(crate) fn thread_id(self, w: &Writer, copy: u32) -> Expr<'_> {
        match self.subgroup {
            0 => w.built_in(BuiltIn::LocalInvocationIndex, Ty::U32),
            _ => self.wave_id(w) * self.wave + self.lane_id(w, w.u32(copy)),
        }
    }

    pub(crate) fn local_id(self, w: &Writer, copy: u32, axis: u32) -> Expr<'_> {
        let [width, height, _] = self.group;
        match axis {
            _ if self.is_one_lane() && self.local_size() == self.group => {
                w.built_in(BuiltIn::LocalInvocationId, Ty::U32x3).part(axis)
            }
            0 => self.thread_id(w, copy) % width,
            1 => self.thread_id(w, copy) / width % height,
            _ => self.thread_id(w, copy) / (width * height),
        }
    }
}
