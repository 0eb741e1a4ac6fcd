//! The tables of `pg_catalog` and `information_schema`, and their columns.

use bitsift_value::{Batch, Cell, Column, DataType, Datum, Field, Result};

use super::rows::{self, Row};
use super::{Class, Schema, System};

pub(crate) struct SystemTable {
    pub oid: u32,
    pub schema: Schema,
    pub name: &'static str,
    /// Each column's name, its type, and its value in the rows that state none, if that is not NULL.
    columns: &'static str,
    pub rows: Rows,
}

pub(crate) enum Rows {
    /// It lists things that bitsift has none of.
    None,
    Listed(fn(&System) -> Result<Vec<Row>>),
    /// One for each column of a table, which may have to be indexed for that.
    OfColumns(fn(&str, &Class, usize, &Field) -> Row),
}

impl SystemTable {
    pub fn named(schema: Schema, name: &str) -> Option<&'static SystemTable> {
        SYSTEM_TABLES.iter().find(|it| it.schema == schema && it.name.eq_ignore_ascii_case(name))
    }

    fn columns(&self) -> impl Iterator<Item = (&'static str, DataType, Cell<'static>)> {
        self.columns.split(", ").map(|column| {
            let mut words = column.split(' ');
            let name = words.next().unwrap_or_default();
            let data_type = words.next().map_or(DataType::Text, |it| it.parse().expect("a type"));
            let usual = words.next().map_or(Cell::Null, |value| match data_type {
                DataType::Text => Cell::Text(value.trim_matches('\'').as_bytes()),
                _ => Cell::Key(crate::expr::cast::parse(value, data_type).expect("a value")),
            });
            (name, data_type, usual)
        })
    }

    pub fn fields(&self) -> Vec<Field> {
        self.columns().map(|(name, data_type, _)| Field { name: name.into(), data_type }).collect()
    }

    pub fn batch(&self, rows: &[Row]) -> Batch {
        let column = |(name, data_type, usual)| {
            let stated = rows.iter().map(|row| row.iter().find(|it| it.0 == name).map(|it| &it.1));
            Column::from_cells(data_type, stated.map(|it| it.map_or(usual, Datum::cell)))
        };
        Batch { columns: self.columns().map(column).collect(), rows: rows.len() }
    }
}

const fn catalog(oid: u32, name: &'static str, rows: Rows, columns: &'static str) -> SystemTable {
    SystemTable { oid, schema: Schema::Catalog, name, columns, rows }
}

const fn standard(oid: u32, name: &'static str, rows: Rows, columns: &'static str) -> SystemTable {
    SystemTable { oid, schema: Schema::Information, name, columns, rows }
}

/// A column that states no type is text.
#[rustfmt::skip]
pub(crate) static SYSTEM_TABLES: &[SystemTable] = &[
    catalog(1259, "pg_class", Rows::Listed(rows::classes),
        "oid int, relname, relnamespace int, reltype int 0, reloftype int 0, relowner int 10, \
        relam int 2, relfilenode int 0, reltablespace int 0, relpages int 0, reltuples real -1, \
        relallvisible int 0, reltoastrelid int 0, relhasindex bool f, relisshared bool f, \
        relpersistence text p, relkind text r, relnatts int, relchecks int 0, relhasrules bool f, \
        relhastriggers bool f, relhassubclass bool f, relrowsecurity bool f, \
        relforcerowsecurity bool f, relispopulated bool t, relreplident text d, \
        relispartition bool f, relrewrite int 0, relacl text[], reloptions text[], relpartbound"),
    catalog(1249, "pg_attribute", Rows::OfColumns(rows::attribute),
        "attrelid int, attname, atttypid int, attlen int, attnum int, attcacheoff int -1, \
        atttypmod int, attndims int, attbyval bool, attalign text i, attstorage, \
        attcompression text '', attnotnull bool f, atthasdef bool f, atthasmissing bool f, \
        attidentity text '', attgenerated text '', attisdropped bool f, attislocal bool t, \
        attinhcount int 0, attstattarget int -1, attcollation int, attacl text[], \
        attoptions text[], attfdwoptions text[], attmissingval"),
    catalog(2615, "pg_namespace", Rows::Listed(rows::namespaces),
        "oid int, nspname, nspowner int 10, nspacl text[]"),
    catalog(1247, "pg_type", Rows::Listed(rows::types),
        "oid int, typname, typnamespace int 11, typowner int 10, typlen int -1, typbyval bool f, \
        typtype text b, typcategory text A, typispreferred bool f, typisdefined bool t, \
        typdelim text ',', typrelid int 0, typsubscript int 0, typelem int 0, typarray int 0, \
        typinput int 0, typoutput int 0, typreceive int 0, typsend int 0, typmodin int 0, \
        typmodout int 0, typanalyze int 0, typalign text i, typstorage text x, typnotnull bool f, \
        typbasetype int 0, typtypmod int -1, typndims int 0, typcollation int, typdefaultbin, \
        typdefault, typacl text[]"),
    catalog(1262, "pg_database", Rows::Listed(rows::database),
        "oid int 5, datname, datdba int 10, encoding int 6, datlocprovider text c, \
        datistemplate bool f, datallowconn bool t, datconnlimit int -1, dattablespace int 1663, \
        datcollate text C, datctype text C, daticulocale, daticurules, datcollversion, \
        datacl text[]"),
    catalog(12_000, "pg_roles", Rows::Listed(rows::role),
        "rolname, rolsuper bool f, rolinherit bool t, rolcreaterole bool f, rolcreatedb bool f, \
        rolcanlogin bool t, rolreplication bool f, rolconnlimit int -1, rolpassword, \
        rolvaliduntil timestamptz, rolbypassrls bool f, rolconfig text[], oid int 10"),
    catalog(12_001, "pg_user", Rows::Listed(rows::role),
        "usename, usesysid int 10, usecreatedb bool f, usesuper bool f, userepl bool f, \
        usebypassrls bool f, passwd, valuntil timestamptz, useconfig text[]"),
    catalog(12_002, "pg_settings", Rows::Listed(rows::settings),
        "name, setting, unit, category, short_desc, extra_desc, context text user, \
        vartype text string, source text session, min_val, max_val, enumvals text[], boot_val, \
        reset_val"),
    catalog(12_003, "pg_tables", Rows::Listed(rows::tables),
        "schemaname text public, tablename, tableowner, tablespace, hasindexes bool f, \
        hasrules bool f, hastriggers bool f, rowsecurity bool f"),
    catalog(12_004, "pg_get_keywords", Rows::Listed(rows::keywords),
        "word, catcode text R, barelabel bool f, catdesc text reserved"),
    catalog(2601, "pg_am", Rows::Listed(rows::only),
        "oid int 2, amname text bitsift, amhandler int 0, amtype text t"),
    catalog(1213, "pg_tablespace", Rows::Listed(rows::only),
        "oid int 1663, spcname text pg_default, spcowner int 10, spcacl text[], spcoptions text[]"),
    catalog(3456, "pg_collation", Rows::Listed(rows::only),
        "oid int 100, collname text default, collnamespace int 11, collowner int 10, \
        collprovider text d, collisdeterministic bool t, collencoding int -1, collcollate, \
        collctype, colliculocale, collicurules, collversion"),
    catalog(1255, "pg_proc", Rows::Listed(rows::procedures),
        "oid int, proname, pronamespace int 11, proowner int 10, prolang int 12, prokind text f, \
        prosecdef bool f, proisstrict bool t, proretset bool f, provolatile text s, pronargs int, \
        prorettype int, proargtypes int[], proallargtypes int[], proargmodes text[], \
        proargnames text[], prosrc, proacl text[]"),
    catalog(2604, "pg_attrdef", Rows::None, "oid int, adrelid int, adnum int, adbin"),
    catalog(1261, "pg_auth_members", Rows::None,
        "oid int, roleid int, member int, grantor int, admin_option bool, inherit_option bool, \
        set_option bool"),
    catalog(2606, "pg_constraint", Rows::None,
        "oid int, conname, connamespace int, contype, condeferrable bool, condeferred bool, \
        convalidated bool, conrelid int, contypid int, conindid int, conparentid int, \
        confrelid int, confupdtype, confdeltype, confmatchtype, conislocal bool, coninhcount int, \
        connoinherit bool, conkey int[], confkey int[], conbin"),
    catalog(2608, "pg_depend", Rows::None,
        "classid int, objid int, objsubid int, refclassid int, refobjid int, refobjsubid int, \
        deptype"),
    catalog(2609, "pg_description", Rows::None,
        "objoid int, classoid int, objsubid int, description"),
    catalog(2396, "pg_shdescription", Rows::None, "objoid int, classoid int, description"),
    catalog(3501, "pg_enum", Rows::None, "oid int, enumtypid int, enumsortorder real, enumlabel"),
    catalog(12_009, "pg_available_extensions", Rows::None, "name, default_version, comment"),
    catalog(3466, "pg_event_trigger", Rows::None,
        "oid int, evtname, evtevent, evtowner int, evtfoid int, evtenabled, evttags text[]"),
    catalog(2612, "pg_language", Rows::None,
        "oid int, lanname, lanowner int, lanispl bool, lanpltrusted bool, lanacl text[]"),
    catalog(3079, "pg_extension", Rows::None,
        "oid int, extname, extowner int, extnamespace int, extrelocatable bool, extversion, \
        extconfig int[], extcondition text[]"),
    catalog(3118, "pg_foreign_table", Rows::None, "ftrelid int, ftserver int, ftoptions text[]"),
    catalog(2610, "pg_index", Rows::None,
        "indexrelid int, indrelid int, indnatts int, indnkeyatts int, indisunique bool, \
        indnullsnotdistinct bool, indisprimary bool, indisexclusion bool, indimmediate bool, \
        indisclustered bool, indisvalid bool, indcheckxmin bool, indisready bool, indislive bool, \
        indisreplident bool, indkey int[], indcollation int[], indclass int[], indoption int[], \
        indexprs, indpred"),
    catalog(12_005, "pg_indexes", Rows::None,
        "schemaname, tablename, indexname, tablespace, indexdef"),
    catalog(2611, "pg_inherits", Rows::None,
        "inhrelid int, inhparent int, inhseqno int, inhdetachpending bool"),
    catalog(12_006, "pg_matviews", Rows::None,
        "schemaname, matviewname, matviewowner, tablespace, hasindexes bool, ispopulated bool, \
        definition"),
    catalog(2616, "pg_opclass", Rows::None,
        "oid int, opcmethod int, opcname, opcnamespace int, opcowner int, opcfamily int, \
        opcintype int, opcdefault bool, opckeytype int"),
    catalog(3350, "pg_partitioned_table", Rows::None,
        "partrelid int, partstrat, partnatts int, partdefid int, partattrs int[]"),
    catalog(3256, "pg_policy", Rows::None,
        "oid int, polname, polrelid int, polcmd, polpermissive bool, polroles int[], polqual, \
        polwithcheck"),
    catalog(6104, "pg_publication", Rows::None,
        "oid int, pubname, pubowner int, puballtables bool, pubinsert bool, pubupdate bool, \
        pubdelete bool, pubtruncate bool, pubviaroot bool"),
    catalog(6237, "pg_publication_namespace", Rows::None, "oid int, pnpubid int, pnnspid int"),
    catalog(6106, "pg_publication_rel", Rows::None,
        "oid int, prpubid int, prrelid int, prqual, prattrs int[]"),
    catalog(3541, "pg_range", Rows::None,
        "rngtypid int, rngsubtype int, rngmultitypid int, rngcollation int, rngsubopc int"),
    catalog(2618, "pg_rewrite", Rows::None,
        "oid int, rulename, ev_class int, ev_type, ev_enabled, is_instead bool"),
    catalog(2224, "pg_sequence", Rows::None,
        "seqrelid int, seqtypid int, seqstart int, seqincrement int, seqmax int, seqmin int, \
        seqcache int, seqcycle bool"),
    catalog(12_007, "pg_stat_user_tables", Rows::None,
        "relid int, schemaname, relname, n_live_tup int, n_dead_tup int"),
    catalog(3381, "pg_statistic_ext", Rows::None,
        "oid int, stxrelid int, stxname, stxnamespace int, stxowner int, stxstattarget int, \
        stxkeys int[], stxkind text[], stxexprs"),
    catalog(2620, "pg_trigger", Rows::None,
        "oid int, tgrelid int, tgparentid int, tgname, tgfoid int, tgtype int, tgenabled, \
        tgisinternal bool, tgconstraint int"),
    catalog(12_008, "pg_views", Rows::None, "schemaname, viewname, viewowner, definition"),
    standard(13_001, "schemata", Rows::Listed(rows::namespaces),
        "catalog_name, schema_name, schema_owner, default_character_set_catalog, \
        default_character_set_schema, default_character_set_name, sql_path"),
    standard(13_002, "tables", Rows::Listed(rows::tables),
        "table_catalog, table_schema text public, table_name, table_type, \
        self_referencing_column_name, reference_generation, user_defined_type_catalog, \
        user_defined_type_schema, user_defined_type_name, is_insertable_into, is_typed text NO, \
        commit_action"),
    standard(13_003, "columns", Rows::OfColumns(rows::column),
        "table_catalog, table_schema text public, table_name, column_name, ordinal_position int, \
        column_default, is_nullable text YES, data_type, character_maximum_length int, \
        character_octet_length int, numeric_precision int, numeric_precision_radix int, \
        numeric_scale int, datetime_precision int, interval_type, interval_precision int, \
        character_set_catalog, character_set_schema, character_set_name, collation_catalog, \
        collation_schema, collation_name, domain_catalog, domain_schema, domain_name, \
        udt_catalog, udt_schema text pg_catalog, udt_name, is_self_referencing text NO, \
        is_identity text NO, identity_generation, identity_start, identity_increment, \
        identity_maximum, identity_minimum, identity_cycle text NO, is_generated text NEVER, \
        generation_expression, is_updatable"),
    standard(13_004, "views", Rows::None,
        "table_catalog, table_schema, table_name, view_definition, check_option, is_updatable, \
        is_insertable_into"),
    standard(13_005, "table_constraints", Rows::None,
        "constraint_catalog, constraint_schema, constraint_name, table_catalog, table_schema, \
        table_name, constraint_type, is_deferrable, initially_deferred, enforced"),
    standard(13_006, "key_column_usage", Rows::None,
        "constraint_catalog, constraint_schema, constraint_name, table_catalog, table_schema, \
        table_name, column_name, ordinal_position int, position_in_unique_constraint int"),
    standard(13_007, "constraint_column_usage", Rows::None,
        "table_catalog, table_schema, table_name, column_name, constraint_catalog, \
        constraint_schema, constraint_name"),
    standard(13_008, "referential_constraints", Rows::None,
        "constraint_catalog, constraint_schema, constraint_name, unique_constraint_catalog, \
        unique_constraint_schema, unique_constraint_name, match_option, update_rule, delete_rule"),
    standard(13_009, "routines", Rows::None,
        "specific_catalog, specific_schema, specific_name, routine_catalog, routine_schema, \
        routine_name, routine_type, data_type, routine_definition"),
    standard(13_010, "sequences", Rows::None,
        "sequence_catalog, sequence_schema, sequence_name, data_type"),
];
