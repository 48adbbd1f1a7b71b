//! The macros of netcore. Use them through the `netcore` crate.

mod derive;
mod object;
mod routing;

use proc_macro::TokenStream;

/// Gives a serde struct or enum an identity and a delivery, so that it can be sent as a call.
///
/// | In `#[rpc(...)]` | Meaning |
/// |---|---|
/// | `unordered` | reliable, but does not wait for earlier calls |
/// | `unreliable` | sent once |
/// | `sequenced` | sent once, and dropped if a newer one has arrived |
/// | `channel = 1` | from 0 to 7; reliable calls wait only for their own channel |
/// | `name = "Chat"`, `id = 7` | the identity, in place of the type's name |
/// | `reply = Type` | makes it a request |
/// | `keep_last = 50` | how many of its calls each buffer keeps |
/// | `key`, on a field | a buffered call replaces the one with the same key |
/// | `codec = Type` | a `netcore::codec::Codec` in place of bincode; with `id`, a dialect of that codec carries it |
/// | `any_level` | a change of level neither drops it nor takes it out of a buffer |
/// | `anyone` | a client may call it on any object that it sees, and not only on its own |
/// | `secure` | never sent to, or taken from, a peer that speaks a plaintext dialect |
#[proc_macro_derive(Rpc, attributes(rpc))]
pub fn derive_rpc(input: TokenStream) -> TokenStream {
    syn::parse(input).map_or_else(syn::Error::into_compile_error, derive::expand).into()
}

/// Makes a struct the state of a networked object. Its fields need serde's traits; it does not.
///
/// | In `#[object(...)]` on the type | Meaning |
/// |---|---|
/// | `rate = 10` | an object's changes are sent at most so many times a second |
/// | `priority = 4` | its share of a connection that cannot carry every change; the default is 1 |
/// | `name = "Ship"`, `id = 7` | the identity, in place of the type's name |
///
/// | On a field | Meaning |
/// |---|---|
/// | `step = 0.01` | a float, or an array of them, is sent as a whole number of such steps |
/// | `owner_only` | other clients are never sent it, and see its `Default` |
/// | `default` | it takes its `Default` if the server's build ends before it |
/// | `name = "hp"` | the name by which builds are compared |
/// | `skip` | never sent; it reads as its `Default` |
#[proc_macro_derive(Object, attributes(object))]
pub fn derive_object(input: TokenStream) -> TokenStream {
    syn::parse(input).map_or_else(syn::Error::into_compile_error, object::expand).into()
}

/// Routes calls to the marked methods of an `impl ServerCallbacks` or `impl ClientCallbacks`.
///
/// | Mark | Arguments after `&mut self` and the net | Returns |
/// |---|---|---|
/// | `#[rpc]` | the message, or `&` it | nothing, or a request's reply |
/// | `#[rpc]` | a request and a `Responder` | nothing |
/// | `#[reply]` | a `Reply<YourRequest>` | nothing |
/// | `#[object]` | an `ObjectEvent<YourState>` | nothing |
/// | `#[relay]` | a `Target` and `&` or `&mut` the message | whether it goes on |
/// | `#[relay(buffered)]` | the same, and the target may be a buffered one | the same |
///
/// Any of them may return a `Result` of that instead. Right after the net, any may take the sender
/// (`PlayerId` on a server, `Option<PlayerId>` on a client), the send `Time`, and the object that
/// the call is on (`Handle<T>`, `ObjectId` or `Option<ObjectId>`).
///
/// Handlers can also live in inherent impls: name each one, as in `#[netcore::rpcs(chat)]`, and list
/// the names on the callbacks' impl, as in `#[netcore::rpcs(chat, trade)]`.
#[proc_macro_attribute]
pub fn rpcs(names: TokenStream, item: TokenStream) -> TokenStream {
    routing::expand(names.into(), item.into()).into()
}
