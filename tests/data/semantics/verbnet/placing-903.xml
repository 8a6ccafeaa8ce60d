<!DOCTYPE VNCLASS SYSTEM "vn_class-3.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<VNCLASS ID="placing-903">
 <MEMBERS>
  <MEMBER name="put" grouping="" wn="" features=""/>
  <MEMBER name="place" grouping="" wn="" features=""/>
 </MEMBERS>
 <THEMROLES>
  <THEMROLE type="Agent"><SELRESTRS/></THEMROLE>
  <THEMROLE type="Theme"><SELRESTRS/></THEMROLE>
  <THEMROLE type="Destination"><SELRESTRS/></THEMROLE>
 </THEMROLES>
 <FRAMES>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V NP PP.destination" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Agent"><SYNRESTRS/></NP>
    <VERB/>
    <NP value="Theme"><SYNRESTRS/></NP>
    <PREP value="on in under"><SELRESTRS/></PREP>
    <NP value="Destination"><SYNRESTRS/></NP>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
 </FRAMES>
 <SUBCLASSES/>
</VNCLASS>
