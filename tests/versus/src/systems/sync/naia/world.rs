//! The least that naia takes as a world: an array of entities, each with at most one component.

use naia_shared::{
    ComponentFieldUpdate, ComponentKind, ComponentKinds, ComponentUpdate, EntityAndGlobalEntityConverter,
    GlobalWorldManagerType, LocalEntityAndGlobalEntityConverter, ReplicaDynMutWrapper, ReplicaDynRefWrapper,
    ReplicaMutTrait, ReplicaMutWrapper, ReplicaRefTrait, ReplicaRefWrapper, Replicate, ReplicatedComponent,
    SerdeErr, WorldMutType, WorldRefType,
};

use super::State;

pub type Entity = usize;

#[derive(Default)]
pub struct World(Vec<Slot>);

struct Slot {
    alive: bool,
    state: Option<State>,
}

impl World {
    pub fn states(&self) -> impl Iterator<Item = &State> {
        self.0.iter().filter_map(|slot| slot.state.as_ref())
    }

    pub fn state_mut(&mut self, entity: Entity) -> Option<&mut State> {
        self.0[entity].state.as_mut()
    }
}

struct Borrowed<T>(T);

impl<R: Replicate> ReplicaRefTrait<R> for Borrowed<&R> {
    fn to_ref(&self) -> &R {
        self.0
    }
}

impl<R: Replicate> ReplicaRefTrait<R> for Borrowed<&mut R> {
    fn to_ref(&self) -> &R {
        self.0
    }
}

impl<R: Replicate> ReplicaMutTrait<R> for Borrowed<&mut R> {
    fn to_mut(&mut self) -> &mut R {
        self.0
    }
}

impl WorldRefType<Entity> for &mut World {
    fn has_entity(&self, entity: &Entity) -> bool {
        self.0[*entity].alive
    }

    fn entities(&self) -> Vec<Entity> {
        (0..self.0.len()).filter(|entity| self.has_entity(entity)).collect()
    }

    fn has_component<R: ReplicatedComponent>(&self, entity: &Entity) -> bool {
        self.0[*entity].state.is_some()
    }

    fn has_component_of_kind(&self, entity: &Entity, _: &ComponentKind) -> bool {
        self.has_component::<State>(entity)
    }

    fn component<'a, R: ReplicatedComponent>(&'a self, entity: &Entity) -> Option<ReplicaRefWrapper<'a, R>> {
        Some(ReplicaRefWrapper::new(Borrowed(self.0[*entity].state.as_ref()?.to_any().downcast_ref::<R>()?)))
    }

    fn component_of_kind<'a>(
        &'a self,
        entity: &Entity,
        _: &ComponentKind,
    ) -> Option<ReplicaDynRefWrapper<'a>> {
        Some(ReplicaDynRefWrapper::new(self.0[*entity].state.as_ref()?.dyn_ref()))
    }
}

/// Methods that only prediction and clients' authority call.
macro_rules! unused {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {$(
        fn $name(&mut self, $(_: $parameter),*) $(-> $result)? {
            unreachable!(concat!("the workload gives naia no cause for ", stringify!($name)))
        }
    )*};
}

type Converter<'a> = &'a dyn EntityAndGlobalEntityConverter<Entity>;
type LocalConverter<'a> = &'a dyn LocalEntityAndGlobalEntityConverter;
type Manager<'a> = &'a dyn GlobalWorldManagerType;

impl WorldMutType<Entity> for &mut World {
    fn spawn_entity(&mut self) -> Entity {
        self.0.push(Slot { alive: true, state: None });
        self.0.len() - 1
    }

    fn despawn_entity(&mut self, entity: &Entity) {
        self.0[*entity] = Slot { alive: false, state: None };
    }

    fn component_kinds(&mut self, entity: &Entity) -> Vec<ComponentKind> {
        self.0[*entity].state.iter().map(State::kind).collect()
    }

    fn component_mut<'a, R: ReplicatedComponent>(
        &'a mut self,
        entity: &Entity,
    ) -> Option<ReplicaMutWrapper<'a, R>> {
        Some(ReplicaMutWrapper::new(Borrowed(self.state_mut(*entity)?.to_any_mut().downcast_mut::<R>()?)))
    }

    fn component_mut_of_kind<'a>(
        &'a mut self,
        entity: &Entity,
        _: &ComponentKind,
    ) -> Option<ReplicaDynMutWrapper<'a>> {
        Some(ReplicaDynMutWrapper::new(self.state_mut(*entity)?.dyn_mut()))
    }

    fn component_apply_update(
        &mut self,
        converter: LocalConverter,
        entity: &Entity,
        _: &ComponentKind,
        update: ComponentUpdate,
    ) -> Result<(), SerdeErr> {
        self.state_mut(*entity).map_or(Ok(()), |state| state.read_apply_update(converter, update))
    }

    fn insert_component<R: ReplicatedComponent>(&mut self, entity: &Entity, component: R) {
        self.insert_boxed_component(entity, Box::new(component));
    }

    fn insert_boxed_component(&mut self, entity: &Entity, component: Box<dyn Replicate>) {
        self.0[*entity].state = component.to_boxed_any().downcast().ok().map(|state| *state);
    }

    fn remove_component<R: ReplicatedComponent>(&mut self, entity: &Entity) -> Option<R> {
        Some(*Box::new(self.0[*entity].state.take()?).to_boxed_any().downcast().ok()?)
    }

    fn remove_component_of_kind(&mut self, entity: &Entity, _: &ComponentKind) -> Option<Box<dyn Replicate>> {
        Some(Box::new(self.0[*entity].state.take()?))
    }

    unused! {
        local_duplicate_entity(&Entity) -> Entity;
        local_duplicate_components(&Entity, &Entity);
        component_apply_field_update(LocalConverter, &Entity, &ComponentKind, ComponentFieldUpdate) -> Result<(), SerdeErr>;
        mirror_entities(&Entity, &Entity);
        mirror_components(&Entity, &Entity, &ComponentKind);
        entity_publish(&ComponentKinds, Converter, Manager, &Entity);
        component_publish(&ComponentKinds, Converter, Manager, &Entity, &ComponentKind);
        entity_unpublish(&Entity);
        component_unpublish(&Entity, &ComponentKind);
        entity_enable_delegation(&ComponentKinds, Converter, Manager, &Entity);
        component_enable_delegation(&ComponentKinds, Converter, Manager, &Entity, &ComponentKind);
        entity_disable_delegation(&Entity);
        component_disable_delegation(&Entity, &ComponentKind);
    }
}
