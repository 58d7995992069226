//! Writes an image as an executable ELF file, for loaders, emulators and debuggers.

use crate::image::{Image, ImageSection};
use crate::inputs::{Kind, Result, fail};
use crate::place::first_in_data;
use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, ProgramHeader, SectionHeader, Sym};
use object::{Endianness, elf};
use std::ops::Range;
use tdlc_machine::{Binding, ObjectError, SymbolKind};

/// A loader that maps the file needs offsets and addresses to agree within a page.
const PAGE: u64 = 0x1000;

/// Beyond this, section numbers have special meanings.
const MAX_SECTIONS: usize = 0xfe00;

/// Code, data, zeros, the stack, thread data and the unwind index.
const MAX_SEGMENTS: u64 = 6;

impl Image {
    pub fn elf(&self) -> Result<Vec<u8>> {
        if self.sections.len() > MAX_SECTIONS {
            return fail(format!("an executable cannot hold {} sections", self.sections.len()));
        }
        let target = self.target;
        let endian = if target.big_endian { Endianness::Big } else { Endianness::Little };
        let e_machine = elf::Machine(target.elf.machine);
        let encoder = Encoder::new(endian, target.word_bits > 32, e_machine);

        let headers_end = encoder.file_header_size() + MAX_SEGMENTS * encoder.program_header_size();
        let code_at = headers_end + self.code.start.wrapping_sub(headers_end) % PAGE;
        let (mut out, stored) = (vec![0; code_at as usize], self.stored());
        let code_bytes = (self.code.end - self.code.start) as usize;
        out.extend_from_slice(&stored[..code_bytes]);
        let data_at = out.len() as u64 + self.data.start.wrapping_sub(out.len() as u64) % PAGE;
        if !self.data.is_empty() {
            out.resize(data_at as usize, 0);
            out.extend_from_slice(&stored[(self.data_load - self.code.start) as usize..]);
        }
        let segments = self.program_headers(code_at, data_at);

        let mut strings = vec![0];
        let mut string = |name: &[u8]| {
            strings.extend(name.iter().chain(&[0]));
            (strings.len() - name.len() - 1) as u32
        };
        let mut append = |header: SectionHeader, bytes: &[u8]| {
            out.resize(out.len().next_multiple_of(8), 0);
            out.extend_from_slice(bytes);
            SectionHeader { sh_offset: (out.len() - bytes.len()) as u64, sh_size: bytes.len() as u64, ..header }
        };
        let mut headers = Vec::new();
        for section in &self.sections {
            let header = SectionHeader { sh_name: string(&section.name), ..self.section_header(section) };
            headers.push(match section.kind {
                Kind::Debug => append(header, &section.bytes),
                kind if kind < first_in_data(target) => {
                    SectionHeader { sh_offset: code_at + (header.sh_addr - self.code.start), ..header }
                }
                _ => SectionHeader {
                    sh_offset: data_at + (header.sh_addr.min(self.data.end) - self.data.start),
                    ..header
                },
            });
        }
        if let Some(attributes) = target.elf.attributes.filter(|_| !self.attributes.is_empty()) {
            let (sh_name, sh_type) = (string(attributes.section.as_bytes()), elf::SectionType(attributes.section_type));
            headers.push(append(
                SectionHeader { sh_name, sh_type, sh_addralign: 1, ..Default::default() },
                &self.attributes,
            ));
        }
        let (table, sh_info) = self.symbol_table(encoder, &mut string);
        let strings_index = headers.len() as u32 + 2;
        let header = SectionHeader {
            sh_name: string(b".symtab"),
            sh_type: elf::SHT_SYMTAB,
            sh_link: strings_index,
            sh_info,
            sh_addralign: encoder.address_size(),
            sh_entsize: encoder.sym_size(),
            ..Default::default()
        };
        headers.push(append(header, &table));
        let header = SectionHeader { sh_name: string(b".strtab"), ..encoder.strtab_section_header() };
        headers.push(append(header, &strings));

        out.resize(out.len().next_multiple_of(8), 0);
        let layout = FileHeaderLayout {
            e_phoff: encoder.file_header_size(),
            segment_num: segments.len() as u32,
            e_shoff: out.len() as u64,
            section_num: strings_index + 1,
            shstrtab_index: strings_index,
        };
        encoder.null_section_header(&mut out, &layout);
        headers.iter().for_each(|header| encoder.section_header(&mut out, header));
        let (os_abi, e_flags) = (elf::ELFOSABI_NONE, elf::FileFlags(self.elf_flags));
        let header =
            FileHeader { os_abi, abi_version: 0, e_type: elf::ET_EXEC, e_machine, e_entry: self.entry, e_flags };
        let mut start = Vec::new();
        encoder.file_header(&mut start, &header, &layout).map_err(|error| ObjectError::new(error.to_string()))?;
        segments.iter().for_each(|segment| encoder.program_header(&mut start, segment));
        out[..start.len()].copy_from_slice(&start);
        Ok(out)
    }

    fn program_headers(&self, code_at: u64, data_at: u64) -> Vec<ProgramHeader> {
        let (run, write) = (elf::PF_R.0 | elf::PF_X.0, elf::PF_R.0 | elf::PF_W.0);
        let load = |range: Range<u64>, p_paddr, p_offset, p_filesz, flags| ProgramHeader {
            p_type: elf::PT_LOAD,
            p_flags: elf::ProgramFlags(flags),
            p_offset,
            p_vaddr: range.start,
            p_paddr,
            p_filesz,
            p_memsz: range.end - range.start,
            p_align: PAGE,
        };
        let empty = |range: Range<u64>| load(range.clone(), range.start, range.start % PAGE, 0, write);
        let (code, data) = (&self.code, &self.data);
        let mut headers = vec![load(code.clone(), code.start, code_at, code.end - code.start, run)];
        if self.data_load == data.start && !data.is_empty() {
            headers.push(load(data.start..self.data_end, data.start, data_at, data.end - data.start, write));
        } else if data.is_empty()
            && (code.end..code.end.next_multiple_of(PAGE)).contains(&data.end)
            && data.end < self.data_end
        {
            // A loader would put a page of zeros over the end of the code, for a segment with nothing in the file.
            (headers[0].p_memsz, headers[0].p_flags.0) = (self.data_end - code.start, run | write);
        } else {
            headers.push(load(data.clone(), self.data_load, data_at, data.end - data.start, write));
            headers.push(empty(data.end..self.data_end));
        }
        headers.push(empty(self.stack.clone()));
        headers.retain(|header| header.p_memsz > 0);
        // Whichever segment is mapped last decides for a page that two share.
        let shares = |it: &ProgramHeader| (code.start..code.end.next_multiple_of(PAGE)).contains(&it.p_vaddr);
        if headers.iter().skip(1).any(shares) {
            headers.iter_mut().filter(|it| shares(it)).for_each(|it| it.p_flags.0 |= run | write);
        }
        headers.sort_by_key(|header| header.p_vaddr);
        if let Some(section) = self.sections.iter().find(|section| section.kind == Kind::ThreadData) {
            let (range, offset) = (section.range.clone(), section.range.start - data.start);
            let header =
                load(range.clone(), self.data_load + offset, data_at + offset, range.end - range.start, elf::PF_R.0);
            headers.push(ProgramHeader { p_type: elf::PT_TLS, p_align: section.alignment, ..header });
        }
        if let Some(section) = self.sections.iter().find(|section| section.kind == Kind::UnwindIndex) {
            let (range, size) = (section.range.clone(), section.range.end - section.range.start);
            let header = load(range.clone(), range.start, code_at + (range.start - code.start), size, elf::PF_R.0);
            // An index's segment has the same type as its section.
            let p_type = elf::ProgramType(self.section_header(section).sh_type.0);
            headers.push(ProgramHeader { p_type, p_align: section.alignment, ..header });
        }
        headers
    }

    /// The table, and the index of its first symbol that is not local.
    fn symbol_table(&self, encoder: Encoder<Endianness>, string: &mut impl FnMut(&[u8]) -> u32) -> (Vec<u8>, u32) {
        let (locals, others): (Vec<_>, Vec<_>) = self.symbols.iter().partition(|it| it.binding == Binding::Local);
        let mut table = vec![0; encoder.sym_size() as usize];
        for symbol in locals.iter().chain(&others) {
            let binding = match symbol.binding {
                Binding::Global => elf::STB_GLOBAL,
                Binding::Weak => elf::STB_WEAK,
                _ => elf::STB_LOCAL,
            };
            let kind = match symbol.kind {
                SymbolKind::Unknown => elf::STT_NOTYPE,
                SymbolKind::Function => elf::STT_FUNC,
                SymbolKind::Data => elf::STT_OBJECT,
                SymbolKind::ThreadLocal => elf::STT_TLS,
            };
            let entry = Sym {
                section: symbol.section.map(|section| section + 1),
                st_name: string(&symbol.name),
                st_info: elf::SymbolInfo::new(binding, kind),
                st_other: elf::SymbolOther(0),
                st_shndx: if symbol.section.is_some() { elf::SHN_UNDEF } else { elf::SHN_ABS },
                st_value: symbol.address,
                st_size: symbol.size,
            };
            encoder.symbol(&mut table, &entry);
        }
        (table, locals.len() as u32 + 1)
    }

    fn section_header(&self, section: &ImageSection) -> SectionHeader {
        let (read, write) = (elf::SHF_ALLOC.0, elf::SHF_ALLOC.0 | elf::SHF_WRITE.0);
        let (sh_type, flags) = match section.kind {
            Kind::Code => (elf::SHT_PROGBITS, read | elf::SHF_EXECINSTR.0),
            Kind::Constants | Kind::Frames => (elf::SHT_PROGBITS, read),
            Kind::UnwindIndex => {
                let section_type = self.target.elf.unwind_index.map_or(0, |index| index.section_type);
                (elf::SectionType(section_type), read | elf::SHF_LINK_ORDER.0)
            }
            Kind::PreinitArray => (elf::SHT_PREINIT_ARRAY, read),
            Kind::InitArray => (elf::SHT_INIT_ARRAY, read),
            Kind::FiniArray => (elf::SHT_FINI_ARRAY, read),
            Kind::Data => (elf::SHT_PROGBITS, write),
            Kind::ThreadData => (elf::SHT_PROGBITS, write | elf::SHF_TLS.0),
            Kind::Zeros | Kind::Uninitialised => (elf::SHT_NOBITS, write),
            Kind::Debug | Kind::Dropped => (elf::SHT_PROGBITS, 0),
        };
        let (sh_addr, sh_size) = (section.range.start, section.range.end - section.range.start);
        let (sh_flags, sh_addralign) = (elf::SectionFlags(flags), section.alignment);
        let code =
            self.sections.iter().position(|it| it.kind == Kind::Code).filter(|_| section.kind == Kind::UnwindIndex);
        let sh_link = code.map_or(0, |index| index as u32 + 1);
        SectionHeader { sh_type, sh_flags, sh_addr, sh_size, sh_addralign, sh_link, ..SectionHeader::default() }
    }
}
