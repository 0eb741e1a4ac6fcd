use super::{DataType, Element, Value, sort_key};

/// The value of a list column in one row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct List<'a> {
    pub(super) elements: &'a [u8],
    pub(super) element: Element,
}

impl List<'_> {
    /// The type of its elements.
    pub fn element_type(self) -> DataType {
        self.element.data_type()
    }

    /// Shows `visit` each element in turn.
    pub fn for_each(mut self, mut visit: impl FnMut(Value)) {
        let (mut spare, data_type) = (Vec::new(), self.element.data_type());
        while !self.elements.is_empty() {
            visit(Value::of_cell(sort_key::read(&mut self.elements, &mut spare), data_type));
        }
    }

    pub(super) fn write_with(
        self,
        separator: &str,
        output: &mut String,
        write: impl Fn(Value, &mut String),
    ) {
        let mut before = "";
        output.push('[');
        self.for_each(|element| {
            output.push_str(std::mem::replace(&mut before, separator));
            write(element, output);
        });
        output.push(']');
    }

    /// As DuckDB prints it: `[a, 'b,c', NULL]`.
    pub(super) fn write(self, output: &mut String) {
        self.write_with(", ", output, |element, output| element.write_element(output));
    }
}

impl Value<'_> {
    /// Adds it to `output` as an element of a list: `NULL` by name, and in quotes where needed.
    pub fn write_element(self, output: &mut String) {
        let start = output.len();
        self.write(output);
        let text = &output[start..];
        if self == Value::Null {
            output.push_str("NULL");
        } else if text.is_empty()
            || text.trim_ascii() != text
            || text.eq_ignore_ascii_case("null")
            || text.contains(|it| "\"'()[]{},:=\\".contains(it))
        {
            let quoted = format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"));
            output.replace_range(start.., &quoted);
        }
    }
}
