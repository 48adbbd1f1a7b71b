use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Ident, LitInt, LitStr, Result, Type};

const KNOWN: &str = "unordered, unreliable, sequenced, channel, name, id, reply, keep_last, codec, secure, anyone and any_level";

/// What `#[rpc(...)]` on a type says.
#[derive(Default)]
pub struct Options {
    /// The variant of `Delivery`, at the word that chose it.
    pub delivery: Option<Ident>,
    pub channel: Option<LitInt>,
    pub name: Option<LitStr>,
    pub id: Option<LitInt>,
    pub reply: Option<Type>,
    pub keep_last: Option<LitInt>,
    pub codec: Option<Type>,
    pub secure: bool,
    pub anyone: bool,
    pub any_level: bool,
}

pub fn set<T>(option: &mut Option<T>, value: T, span: Span, what: &str) -> Result<()> {
    option.replace(value).map_or(Ok(()), |_| Err(Error::new(span, format!("the {what} is already set"))))
}

fn raise(flag: &mut bool) -> Result<()> {
    *flag = true;
    Ok(())
}

impl Options {
    /// After an error, what came before it is still set.
    pub fn read(&mut self, attributes: &[Attribute]) -> Result<()> {
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("rpc")) {
            attribute.parse_nested_meta(|meta| {
                let (word, span) =
                    (meta.path.get_ident().map(Ident::to_string).unwrap_or_default(), meta.path.span());
                let mut delivery =
                    |variant| set(&mut self.delivery, Ident::new(variant, span), span, "delivery");
                match word.as_str() {
                    "unordered" => delivery("ReliableUnordered"),
                    "unreliable" => delivery("Unreliable"),
                    "sequenced" => delivery("UnreliableSequenced"),
                    "channel" => set(&mut self.channel, meta.value()?.parse()?, span, &word),
                    "name" => set(&mut self.name, meta.value()?.parse()?, span, &word),
                    "id" => set(&mut self.id, meta.value()?.parse()?, span, &word),
                    "reply" => set(&mut self.reply, meta.value()?.parse()?, span, &word),
                    "keep_last" => set(&mut self.keep_last, meta.value()?.parse()?, span, &word),
                    "codec" => set(&mut self.codec, meta.value()?.parse()?, span, &word),
                    "secure" => raise(&mut self.secure),
                    "anyone" => raise(&mut self.anyone),
                    "any_level" => raise(&mut self.any_level),
                    "key" => Err(meta.error("put #[rpc(key)] on the field that is the key")),
                    _ => Err(meta.error(format!("unknown option; there are {KNOWN}"))),
                }
            })?;
        }
        Ok(())
    }

    /// `key` is where a field is marked as the key, if one is.
    pub fn check(&self, key: Option<Span>) -> Result<()> {
        let unreliable = self.delivery.as_ref().is_some_and(|delivery| delivery != "ReliableUnordered");
        let channel = self.channel.as_ref().map(LitInt::base10_parse::<u64>).transpose()?;
        let keep_last = self.keep_last.as_ref().map(LitInt::base10_parse::<u64>).transpose()?;
        let buffering = self.keep_last.as_ref().map(LitInt::span).or(key);
        let (span, problem) = if channel.is_some_and(|channel| channel > 7) {
            (self.channel.span(), "channels go from 0 to 7")
        } else if unreliable && channel.is_some() {
            (self.channel.span(), "an unreliable call waits for nothing, so it has no channel")
        } else if unreliable && self.reply.is_some() {
            (self.reply.span(), "a request must be reliable")
        } else if keep_last == Some(0) {
            (self.keep_last.span(), "keep_last must be at least 1")
        } else if let Some(span) = buffering.filter(|_| self.delivery.is_some() || channel.unwrap_or(0) != 0)
        {
            (span, "only reliable ordered calls on channel 0 can be buffered")
        } else if self.name.as_ref().is_some_and(|name| !(1..=128).contains(&name.value().len())) {
            (self.name.span(), "a name has 1 to 128 bytes")
        } else {
            return Ok(());
        };
        Err(Error::new(span, problem))
    }
}
